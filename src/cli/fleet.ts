import { mapClusters } from '../app/reconcile/map-clusters.ts';
import type { Canary, Ports } from '../app/reconcile/ports.ts';
import { reconcileCluster } from '../app/reconcile/reconcile.ts';
import { applyQuarantines, type ClusterPlan } from '../app/sync/select-work.ts';
import { parseArn } from '../domain/model/cluster.ts';
import { parseImage } from '../domain/model/image.ts';
import {
  applyIgnoredFindings,
  compareBySeverity,
  type Finding,
  isInSyncOrSkipped,
  type Outcome,
} from '../domain/model/outcome.ts';
import type { ReconcileRequest } from '../domain/reconcile/request.ts';
import { createCliCanary } from '../wiring/cli-canary.ts';
import type { CommonOptions } from './options.ts';
import { startProgress } from './progress.ts';
import { openSession } from './session.ts';

export interface FleetPlan {
  ports: Ports & { canary: Canary };
  plans: ClusterPlan[];
  /** Those of `plans`, and those of selectors and scopes that gave no cluster. */
  outcomes: Outcome[];
  /** Adds to a later result of a cluster the finding, if any, that the fleet-wide quarantines were not checked. */
  addQuarantineFinding: (outcome: Outcome) => Outcome;
}

interface PlanOptions extends Pick<ReconcileRequest, 'assumedMinor' | 'force' | 'ignoresWindow' | 'readsLog'> {
  requiresUniqueName: boolean;
  /** Assumes that each proposal needs a pull request, so that a slow Git host does not delay the patches that follow. */
  skipsGitHosts?: boolean;
}

const assumePullRequest: Ports['ensurePullRequest'] = async () => ({ kind: 'planned', needsWrite: true });

/** Runs a dry run on every cluster that `selectors` match. */
export async function planFleet(
  selectors: string[],
  options: CommonOptions,
  { requiresUniqueName, skipsGitHosts, ...requestOptions }: PlanOptions,
): Promise<FleetPlan> {
  using progress = startProgress(options);
  progress.updateSpinner('Finding clusters');
  const { clusters, failures, ...session } = await openSession(selectors, options, {
    assumesRole: true,
    requiresUniqueName,
  });
  const { canary, findingsByImageKey } = createCliCanary(session.config, session.identity, session.region);
  const ports = { ...session.ports, canary };

  // A later failure can lack `desiredImage`.
  const findingsByCluster = new Map<string, Finding>();
  function addQuarantineFinding(outcome: Outcome): Outcome {
    const { tag = '' } = parseImage(outcome.desiredImage ?? '');
    const finding = findingsByImageKey.get(tag) ?? findingsByCluster.get(outcome.cluster);
    const cluster = parseArn(outcome.cluster);
    // `force` overrides any quarantine.
    if (!finding || !cluster || requestOptions.force || isInSyncOrSkipped(outcome)) return outcome;
    findingsByCluster.set(outcome.cluster, finding);
    const findings = [...outcome.findings, ...applyIgnoredFindings(ports.getSettings(cluster), [finding])];
    return { ...outcome, findings: findings.toSorted(compareBySeverity) };
  }

  const dryRunPorts = skipsGitHosts ? { ...ports, ensurePullRequest: assumePullRequest } : ports;
  let completedCount = 0;
  const dryRuns = await mapClusters(clusters, async (cluster) => {
    const request: ReconcileRequest = {
      ...requestOptions,
      cluster,
      trigger: 'manual',
      requestedAt: ports.getNowMs(),
      proposesDuringBake: true,
      history: {},
    };
    const result = await reconcileCluster(dryRunPorts, { ...request, dryRun: true });
    progress.updateSpinner(`Checked ${++completedCount} of ${clusters.length} clusters`);
    return { request, result };
  });
  const plans = await applyQuarantines(ports.canary, dryRuns);
  return {
    ports,
    plans,
    outcomes: [...failures, ...plans.map(({ result }) => addQuarantineFinding(result.outcome))],
    addQuarantineFinding,
  };
}
