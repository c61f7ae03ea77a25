import { scanRecords } from '../../adapters/aws/table.ts';
import { matchesGlob } from '../../config/fleet.ts';
import { isSameScope, parseArn } from '../../domain/model/cluster.ts';
import { buildOutcome, createCondition, type Finding, type Outcome } from '../../domain/model/outcome.ts';
import type { ClusterRecord } from '../../domain/notifications/cluster-record.ts';
import { InputError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { formatDuration, formatTimestamp } from '../../util/time.ts';
import { createNotDeployedError, resolveCaller } from '../../wiring/cli.ts';
import { type CommonOptions, loadCliConfig } from '../options.ts';
import { printOutcomes } from '../report.ts';
import { printStderr } from '../terminal.ts';

/** The field names are those of the JSON output. */
type StatusRow = Outcome & { since?: string; checkedAt?: string; stale?: boolean };

export async function runStatusCommand(selectors: string[], options: CommonOptions): Promise<number> {
  const nowMs = Date.now();
  const { region, identity } = await resolveCaller(loadCliConfig(options), { assumesRole: false });
  const scan = await scanRecords({ ...identity.getClientOptions(), region }, nowMs);
  if (!scan) throw createNotDeployedError(region);
  const { records, unreadableCount } = scan;
  if (records.length + unreadableCount === 0) {
    throw new InputError('The service has not reconciled any cluster yet. Run: eks-autoscaler-sync backfill --all');
  }

  const selectedRecords = records.filter(
    (record) => selectors.length === 0 || selectors.some((selector) => matchesSelector(record, selector)),
  );
  const unmatchedOutcomes = selectors
    .filter((selector) => !selectedRecords.some((record) => matchesSelector(record, selector)))
    .map((selector) =>
      buildOutcome(
        { cluster: selector },
        createCondition('failed', 'cluster-not-found', `The service has no record of a cluster ${selector}.`),
      ),
    );

  const formatAge = ({ since, stale }: StatusRow): string =>
    since ? `${formatDuration(nowMs - Date.parse(since))}${stale ? ' STALE' : ''}` : '-';
  const rows: StatusRow[] = [...unmatchedOutcomes, ...selectedRecords.map((record) => buildStatusRow(record, nowMs))];
  const exitCode = printOutcomes(rows, options, { columns: [{ title: 'FOR', formatCell: formatAge }] });
  if (unreadableCount === 0) return exitCode;
  printStderr(
    `error: ${formatCount(unreadableCount, 'record')} could not be read. Upgrade this CLI to the service's release.`,
  );
  return 1;
}

function matchesSelector({ outcome }: ClusterRecord, selector: string): boolean {
  const [cluster, selectorArn] = [parseArn(outcome.cluster), parseArn(selector)];
  return (
    cluster !== undefined &&
    matchesGlob(cluster.name, selectorArn?.name ?? selector) &&
    isSameScope(cluster, selectorArn ?? cluster)
  );
}

function buildStatusRow({ outcome, changedAt, checkedAt, staleAt }: ClusterRecord, nowMs: number): StatusRow {
  const stale = nowMs > staleAt;
  const message = `The service last reconciled this cluster ${formatDuration(nowMs - checkedAt)} ago.`;
  const staleFindings: Finding[] = stale ? [{ code: 'stale', severity: 'error', message }] : [];
  return {
    ...outcome,
    findings: [...staleFindings, ...outcome.findings],
    since: formatTimestamp(changedAt),
    checkedAt: formatTimestamp(checkedAt),
    stale,
  };
}
