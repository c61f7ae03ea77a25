import pMap from 'p-map';
import { auditCluster } from '../../app/audit/audit.ts';
import { NO_AUTOSCALER } from '../../domain/autoscaler/autoscaler.ts';
import { type ClusterId, formatArn } from '../../domain/model/cluster.ts';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import { ExternalError, InputError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { createInventoryFactory, type InventoryFactory } from '../../wiring/audit.ts';
import { connectToCluster, openCluster, type OpenedCluster } from '../cluster.ts';
import { formatFindings, getFindingsExitCode, printFindings } from '../findings.ts';
import { type CommonOptions, getSingleSelector, validateSelection } from '../options.ts';
import { startProgress } from '../progress.ts';
import { openSession, type Session } from '../session.ts';
import { type Line, printJson, printLines } from '../terminal.ts';

interface ClusterFindings {
  cluster: string;
  findings: Finding[];
}

// Each audit reads every pod of its cluster.
const AUDIT_CONCURRENCY = 4;

export async function runAuditCommand(
  selectors: string[],
  options: CommonOptions & { all?: boolean },
): Promise<number> {
  validateSelection(selectors, options);
  const selector = getSingleSelector(selectors);
  if (selector !== undefined) {
    const findings = await auditOneCluster(selector, options);
    return printFindings(findings, options, formatSummary(findings));
  }

  const { results, auditedCount } = await auditFleet(selectors, options);
  const findings = results.flatMap((result) =>
    result.findings.map((finding) => ({ cluster: result.cluster, ...finding })),
  );
  const formatResult = (result: ClusterFindings): Line[] =>
    result.findings.length > 0 ? [{ text: result.cluster, style: 'bold' }, ...formatFindings(result.findings)] : [];
  if (options.json) printJson(findings);
  else
    printLines([
      ...results.flatMap(formatResult),
      `${formatCount(auditedCount, 'autoscaler')} audited. ${formatSummary(findings)}`,
    ]);
  return getFindingsExitCode(findings);
}

function formatSummary(findings: Finding[]): string {
  const counts = [...Map.groupBy(findings, ({ severity }) => severity)].map(
    ([severity, { length }]) => `${length} ${severity}`,
  );
  return findings.length > 0
    ? `${formatCount(findings.length, 'finding')}: ${counts.join(', ')}`
    : 'Nothing was found.';
}

/** Undefined if the cluster has no autoscaler. */
async function collectFindings(
  { cluster, settings, kubernetes, api, ports, findAutoscaler }: OpenedCluster,
  createInventory: InventoryFactory,
): Promise<Finding[] | undefined> {
  const autoscaler = await findAutoscaler();
  const inventory = createInventory(cluster, api);
  return autoscaler && auditCluster({ cluster, settings, autoscaler, kubernetes, inventory, getNowMs: ports.getNowMs });
}

async function auditOneCluster(selector: string, options: CommonOptions): Promise<Finding[]> {
  using progress = startProgress(options);
  progress.updateSpinner('Reading the node groups, nodes and pods');
  using opened = await openCluster(selector, options, { assumesRole: true });
  const findings = await collectFindings(opened, createInventoryFactory(opened.identity));
  if (!findings) throw new InputError(NO_AUTOSCALER.message);
  return findings;
}

async function auditFleet(
  selectors: string[],
  options: CommonOptions,
): Promise<{ results: ClusterFindings[]; auditedCount: number }> {
  using progress = startProgress(options);
  const session = await openSession(selectors, options, { assumesRole: true, requiresUniqueName: false });
  const selectorSet = new Set(selectors.map((selector) => selector.trim()));
  const isNamed = (id: ClusterId): boolean => selectorSet.has(id.name) || selectorSet.has(formatArn(id));
  const clusters = session.clusters.filter((id) => isNamed(id) || session.ports.getSettings(id).mode !== 'off');
  const results = session.failures.map(({ cluster, message }) => ({
    cluster,
    findings: [createNotCheckedFinding(message)],
  }));
  const createInventory = createInventoryFactory(session.identity);
  let auditedCount = 0;
  async function auditMember(id: ClusterId): Promise<void> {
    progress.updateSpinner(`Auditing ${id.name}`);
    const result = await tryAudit(session, id, createInventory);
    if (result instanceof Error)
      results.push({ cluster: formatArn(id), findings: [createNotCheckedFinding(result.message)] });
    else if (result) {
      auditedCount++;
      results.push({ cluster: formatArn(id), findings: result });
    }
  }
  await pMap(clusters, auditMember, { concurrency: AUDIT_CONCURRENCY });
  return { results: results.toSorted((a, b) => (a.cluster < b.cluster ? -1 : 1)), auditedCount };
}

async function tryAudit(
  session: Session,
  id: ClusterId,
  createInventory: InventoryFactory,
): Promise<Finding[] | Error | undefined> {
  try {
    using opened = await connectToCluster(session, id);
    return await collectFindings(opened, createInventory);
  } catch (error) {
    if (error instanceof ExternalError || error instanceof InputError) return error;
    throw error;
  }
}
