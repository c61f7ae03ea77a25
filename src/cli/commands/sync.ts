import { constants } from 'node:os';
import { hasWork } from '../../app/sync/select-work.ts';
import { syncClusters } from '../../app/sync/sync.ts';
import { parseArn } from '../../domain/model/cluster.ts';
import type { FindingCode } from '../../domain/model/findings.ts';
import { formatStatusLabel, type Outcome } from '../../domain/model/outcome.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import type { ReconcileResult } from '../../domain/reconcile/result.ts';
import { formatCount, formatShellCommand } from '../../util/text.ts';
import { formatTimestamp } from '../../util/time.ts';
import { type FleetPlan, planFleet } from '../fleet.ts';
import { type CommonOptions, validateSelection } from '../options.ts';
import { startProgress } from '../progress.ts';
import { formatOutcomes, printOutcomes } from '../report.ts';
import { isInteractive, printStderr, promptForConfirmation, TERMINATION_SIGNALS, wrapText } from '../terminal.ts';

interface SyncOptions extends CommonOptions {
  all?: boolean;
  yes?: boolean;
  force?: boolean;
  ignoreWindow?: boolean;
}

/** These preflight warnings still hold after the update. */
const PERSISTENT_CODES = new Set<string>([
  'missing-rbac',
  'invalid-flag',
  'shared-discovery',
  'untagged-empty-group',
] satisfies FindingCode[]);

export async function runSyncCommand(selectors: string[], options: SyncOptions): Promise<number> {
  validateSelection(selectors, options);
  const needsConfirmation = isInteractive() && !options.yes;
  const fleetPlan = await planFleet(selectors, options, {
    requiresUniqueName: true,
    force: options.force,
    ignoresWindow: options.ignoreWindow,
    readsLog: true,
    skipsGitHosts: !needsConfirmation,
  });
  const { plans, outcomes, addQuarantineFinding } = fleetPlan;

  const workCount = plans.filter(hasWork).length;
  if (workCount > 0 && needsConfirmation) {
    printStderr(...formatOutcomes(outcomes), '');
    if (!(await promptForConfirmation(`Update ${formatCount(workCount, 'cluster')}?`))) {
      printStderr('Nothing was changed.');
      return options.json ? printOutcomes(outcomes, options) : 2;
    }
  }
  if (!needsConfirmation && !options.verbose)
    warnOfEmptyGroups(plans.filter(hasWork).map(({ result }) => result.outcome));
  const results = await syncWithProgress(fleetPlan, options);
  return printOutcomes(
    outcomes.map((planned) => {
      const result = results.get(planned.cluster);
      return result ? addQuarantineFinding(mergeOutcomes(planned, result.outcome)) : planned;
    }),
    options,
    { advice: { 'outside-window': 'Run `sync` again in the window, or now with --ignore-window.' } },
  );
}

/** A rollback restarts the autoscaler too, so this warning is of use only before the patch. */
function warnOfEmptyGroups(outcomes: Outcome[]): void {
  for (const { cluster, findings } of outcomes) {
    const finding = findings.find(({ code, severity }) => code === 'untagged-empty-group' && severity === 'warning');
    if (finding) printStderr(...wrapText(`${getClusterName(cluster)}: warning: ${finding.message}`));
  }
}

function mergeOutcomes(planned: Outcome, outcome: Outcome): Outcome {
  if (outcome.status !== 'updated') return outcome;
  return {
    ...outcome,
    findings: [...planned.findings.filter(({ code }) => PERSISTENT_CODES.has(code)), ...outcome.findings],
  };
}

const getClusterName = (arn: string): string => parseArn(arn)?.name ?? arn;

function formatProgress({ outcome, waitingFor, rollout }: ReconcileResult, isFinal: boolean): string {
  if (isFinal) return formatStatusLabel(outcome);
  if (waitingFor !== 'bake' || rollout?.bakeEndsAt === undefined) return outcome.message;
  return `Verified. Baking until ${formatTimestamp(rollout.bakeEndsAt)} before more clusters follow.`;
}

/** Returns each cluster's last result, by ARN. */
async function syncWithProgress(
  { ports, plans }: FleetPlan,
  options: SyncOptions,
): Promise<Map<string, ReconcileResult>> {
  using progress = startProgress(options);
  using cleanup = new DisposableStack();
  const results = new Map<string, ReconcileResult>();
  const progressTexts = new Map<string, string>();
  const hasSeveralClusters = plans.filter(hasWork).length > 1;

  function exitOnSignal(signal: NodeJS.Signals): void {
    progress[Symbol.dispose]();
    // After SIGHUP the terminal may be gone.
    process.stderr.on('error', () => {});
    printStderr(...formatInterruption([...results.values()], options));
    process.exit(128 + constants.signals[signal]);
  }
  for (const signal of TERMINATION_SIGNALS) {
    process.on(signal, exitOnSignal);
    cleanup.defer(() => process.off(signal, exitOnSignal));
  }

  const { stoppedAfter, skippedCount } = await syncClusters(ports, plans, {
    onPendingPatch: (result) => results.set(result.outcome.cluster, result),
    onResult(result, isFinal) {
      const { cluster } = result.outcome;
      const text = `${getClusterName(cluster)}: ${formatProgress(result, isFinal)}`;
      if (text !== progressTexts.get(cluster) && (hasSeveralClusters || !isFinal)) progress.reportStage(text);
      progressTexts.set(cluster, text);
      results.set(cluster, result);
    },
  });
  if (stoppedAfter && skippedCount > 0 && !options.verbose) {
    printStderr(`Stopped after ${getClusterName(stoppedAfter)}: ${formatCount(skippedCount, 'cluster')} not changed.`);
  }
  return results;
}

/** The options that select the configuration, the credentials and the connection. */
const CONNECTION_OPTIONS = ['config', 'profile', 'region', 'kubeconfig', 'context'] as const;

function formatInterruption(results: ReconcileResult[], options: SyncOptions): string[] {
  const unverified = results.filter(({ activeRollout, waitingFor }) => activeRollout && waitingFor !== 'bake');
  if (unverified.length === 0) return ['Interrupted. No cluster is left on an unverified image.'];

  const states = unverified.map(
    ({ outcome: { cluster, image, desiredImage } }) =>
      `${getClusterName(cluster)} is set to ${image ?? desiredImage}, which is not verified yet.`,
  );
  const clusterArns = unverified.map(({ outcome }) => outcome.cluster);
  const optionArguments = CONNECTION_OPTIONS.flatMap((name) => (options[name] ? [`--${name}`, options[name]] : []));
  return [
    ...wrapText(`Interrupted. ${states.join(' ')}`),
    ...wrapText("Nothing will roll it back until the service's next reconciliation, or until you resume:"),
    `  ${formatShellCommand(PRODUCT, 'sync', ...clusterArns, ...optionArguments)}`,
  ];
}
