// Finds configurations in which the matching release still fails to scale. The audit makes no writes.
import { classifyGroups, listAdoptedGroups } from '../../domain/audit/groups.ts';
import { checkImageTag, checkVersionSkew } from '../../domain/audit/image.ts';
import { buildNodeTemplate } from '../../domain/audit/node-template.ts';
import { createNodeRule } from '../../domain/audit/nodes.ts';
import { collectPendingPods } from '../../domain/audit/pending-pods.ts';
import { createPriorityRule } from '../../domain/audit/priorities.ts';
import { checkTags } from '../../domain/audit/tags.ts';
import { type Autoscaler, getSignalRefs } from '../../domain/autoscaler/autoscaler.ts';
import { usesPriorityExpander } from '../../domain/autoscaler/command-line.ts';
import { createNoNodeGroupsFinding } from '../../domain/autoscaler/health.ts';
import type { ClusterInfo } from '../../domain/model/cluster.ts';
import { parseImage } from '../../domain/model/image.ts';
import {
  applyIgnoredFindings,
  compareBySeverity,
  createNotCheckedFinding,
  type Finding,
} from '../../domain/model/outcome.ts';
import type { Settings } from '../../domain/model/settings.ts';
import { getEffectiveVersion } from '../../domain/model/version.ts';
import { canWriteStatus, checkLiveCompatibility } from '../../domain/preflight/access-review.ts';
import { checkPriorityConfig } from '../../domain/preflight/priority-config.ts';
import { checkSharedDiscovery } from '../../domain/preflight/shared-discovery.ts';
import { ExternalError, catchExternalError } from '../../util/errors.ts';
import { reviewRelease } from '../reconcile/access-review.ts';
import type { Kubernetes } from '../reconcile/ports.ts';
import { checkHealth } from './health.ts';
import type { Inventory } from './ports.ts';

interface AuditInput {
  cluster: ClusterInfo;
  settings: Settings;
  autoscaler: Autoscaler;
  kubernetes: Kubernetes;
  inventory: Inventory;
  getNowMs: () => number;
  /** The timestamp in milliseconds after which no more pages are processed. */
  deadline?: number;
}

export async function auditCluster(input: AuditInput): Promise<Finding[]> {
  const { cluster, settings, autoscaler, kubernetes, inventory, getNowMs, deadline = Infinity } = input;
  const version = getEffectiveVersion(parseImage(autoscaler.image).tag, cluster.minor);
  const startedAtMs = getNowMs();
  const notCheckedFindings: Finding[] = [];

  /**
   * Records an `ExternalError` from `read` as a `not-checked` finding, so that the other checks still run. It is `info` for a
   * permission that an enrolment may lack, and then leaves the exit code as it is.
   */
  async function readOrReport<Result>(
    description: string,
    read: () => Promise<Result>,
    severity?: Finding['severity'],
  ): Promise<Result | undefined> {
    const result = await catchExternalError(read);
    if (!(result instanceof ExternalError)) return result;
    notCheckedFindings.push(createNotCheckedFinding(`Not checked: ${description}. ${result.message}`, severity));
    return undefined;
  }

  const scanPages = <Item>(
    description: string,
    listPages: () => AsyncIterable<Item[]>,
    inspectors: ((item: Item) => void)[],
    severity?: Finding['severity'],
  ): Promise<void> =>
    readOrReport(
      description,
      async () => {
        for await (const page of listPages()) {
          if (getNowMs() > deadline)
            throw new ExternalError(
              'api-error',
              `There are too many ${description} to list before the worker's deadline. Run \`audit\` from the CLI.`,
            );
          for (const item of page) for (const inspectItem of inspectors) inspectItem(item);
        }
      },
      severity,
    );

  const [signals, scalingGroups, managedGroups] = await Promise.all([
    readOrReport("the autoscaler's health", async () => {
      const [status, lease, { pods }] = await Promise.all([
        kubernetes.getStatus(autoscaler),
        kubernetes.getLease(autoscaler),
        kubernetes.getWorkload(autoscaler),
      ]);
      return { autoscaler, version, status, lease, pods, nowMs: getNowMs() + kubernetes.getClockOffsetMs() };
    }),
    readOrReport('Auto Scaling groups and their nodes', inventory.listScalingGroups),
    readOrReport('managed node groups', inventory.listManagedGroups),
  ]);
  const context = { cluster, autoscaler, version };
  const allGroups = classifyGroups(context, signals?.status, scalingGroups ?? [], managedGroups ?? []);
  const ownGroups = allGroups.filter(({ otherCluster }) => otherCluster === undefined);
  const autoscaledGroups = ownGroups.filter(({ isAutoscaled }) => isAutoscaled);
  const nodeRule = createNodeRule(context, ownGroups, startedAtMs);
  const priorityRule = createPriorityRule(autoscaler);
  const pendingPods = collectPendingPods(context, startedAtMs);
  const { namespace } = getSignalRefs(autoscaler);

  const [review, priorityConfigFindings] = await Promise.all([
    readOrReport('the preflight of the running release', () =>
      reviewRelease(kubernetes, autoscaler, version, { canWrite: false }),
    ),
    usesPriorityExpander(autoscaler.flags)
      ? readOrReport(
          "the priority expander's ConfigMap",
          async () => checkPriorityConfig(await inventory.readPriorities(namespace), namespace, version),
          'info',
        )
      : [],
    scanPages('nodes', inventory.listNodePages, [nodeRule.inspectItem]),
    scanPages('pods', inventory.listPodPages, [priorityRule.inspectItem, pendingPods.inspectPod]),
  ]);
  if (pendingPods.hasPods()) await scanPages('events', inventory.listDenialPages, [pendingPods.inspectDenial], 'info');
  const healthFindings =
    signals &&
    (await checkHealth(signals, { canWriteStatus: review && canWriteStatus(review) }, (pod, options) =>
      readOrReport(
        "the autoscaler's log, which shows calls that AWS denies",
        () => kubernetes.readPodLog(autoscaler, pod, options),
        'info',
      ),
    ));
  // Without the managed groups, their labels would seem to be missing. Without an autoscaled group, the cause is the discovery.
  const templates = (managedGroups && autoscaledGroups.length > 0 ? ownGroups : []).map((group) =>
    buildNodeTemplate(context, group, nodeRule.nodeSamples.get(group.name)),
  );
  const adoptedGroups = listAdoptedGroups(allGroups);
  const preflightFindings = review
    ? checkLiveCompatibility({ autoscaler, cluster, pods: signals?.pods ?? [] }, version, review)
    : [];

  const findings = [
    ...checkVersionSkew(cluster, autoscaler),
    ...checkImageTag(cluster, autoscaler),
    ...(healthFindings ?? []),
    ...(scalingGroups && signals && !signals.status && autoscaledGroups.length === 0
      ? [createNoNodeGroupsFinding(autoscaler)]
      : []),
    // The preflight has no list of groups, so its result for this rule is replaced when a group is adopted.
    ...(adoptedGroups.length > 0
      ? [
          ...checkSharedDiscovery(autoscaler, cluster.name, adoptedGroups),
          ...preflightFindings.filter(({ code }) => code !== 'shared-discovery'),
        ]
      : preflightFindings),
    ...(priorityConfigFindings ?? []),
    ...checkTags(context, autoscaledGroups, managedGroups ?? [], scalingGroups),
    ...nodeRule.getFindings(),
    ...priorityRule.getFindings(),
    ...pendingPods.explainPods(templates),
    ...notCheckedFindings.toSorted((a, b) => a.message.localeCompare(b.message)),
  ];
  return applyIgnoredFindings(settings, findings).toSorted(compareBySeverity);
}
