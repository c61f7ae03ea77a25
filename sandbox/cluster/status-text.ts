// The two forms in which Cluster Autoscaler writes its status: text up to 1.29, and YAML since.
import { dump } from 'js-yaml';
import type { Json } from './admin.ts';

export const formatGoTime = (time: number): string =>
  new Date(time).toISOString().replace('T', ' ').replace('Z', ' +0000 UTC');

/** RFC 3339, truncated to `resolutionMs`. */
export const formatTimestamp = (time: number, resolutionMs: number): string =>
  new Date(time - (time % resolutionMs)).toISOString().replace('.000Z', resolutionMs < 1000 ? '.000Z' : 'Z');

export interface AutoscalerStatus {
  writtenAt: number;
  /** The first loop that reported the current cluster health. Undefined until a loop has completed. */
  firstLoopAt?: number;
  isClusterUnhealthy?: boolean;
  nodeGroups: string[];
  /** Those with no nodes. Only the YAML form shows them. */
  emptyGroups?: string[];
  /** Puts every group of the YAML form into backoff. */
  backoffMessage?: string;
}

export function formatTextStatus({ writtenAt, firstLoopAt, isClusterUnhealthy, nodeGroups }: AutoscalerStatus): string {
  const heading = `Cluster-autoscaler status at ${formatGoTime(writtenAt)}:`;
  if (firstLoopAt === undefined) return `${heading}\nInitializing`;
  const formatCondition = (line: string): string[] => [
    `  ${line}`,
    `               LastProbeTime:      ${formatGoTime(writtenAt)} m=+20.1`,
    `               LastTransitionTime: ${formatGoTime(firstLoopAt)} m=+10.1`,
  ];
  const counts = 'ready=3 unready=0 (resourceUnready=0) notStarted=0 longNotStarted=0 registered=3 longUnregistered=0';
  const scaleDown = formatCondition('ScaleDown:   NoCandidates (candidates=0)');
  const clusterWide = [
    ...formatCondition(`Health:      ${isClusterUnhealthy ? 'Unhealthy' : 'Healthy'} (${counts})`),
    ...formatCondition('ScaleUp:     NoActivity (ready=3 registered=3)'),
    ...scaleDown,
  ];
  const groups = nodeGroups.flatMap((name) => [
    `  Name:        ${name}`,
    ...formatCondition(`Health:      Healthy (${counts} cloudProviderTarget=3 (minSize=1, maxSize=5))`),
    ...formatCondition('ScaleUp:     NoActivity (ready=3 cloudProviderTarget=3)'),
    ...scaleDown,
    '',
  ]);
  return [heading, 'Cluster-wide:', ...clusterWide, '', ...(groups.length > 0 ? ['NodeGroups:', ...groups] : [])].join(
    '\n',
  );
}

/** From 1.35 the YAML has sorted keys, keeps zero values, and truncates probe times to `timestampResolutionMs`. */
export function formatYamlStatus(status: AutoscalerStatus, minor = 34, timestampResolutionMs = 1000): string {
  const { writtenAt, firstLoopAt, isClusterUnhealthy = false, nodeGroups } = status;
  const usesJsonEncoding = minor >= 35;
  const formatDocument = (fields: Json): string =>
    dump({ time: formatGoTime(writtenAt), ...fields }, { sortKeys: usesJsonEncoding, noRefs: true });
  const buildNodeCounts = (total: number, unreadyCount = 0): Json => ({
    registered: {
      total,
      ready: total - unreadyCount,
      notStarted: 0,
      ...(minor >= 36 && { suspended: 0 }),
      ...((usesJsonEncoding || unreadyCount > 0) && { unready: { total: unreadyCount, resourceUnready: 0 } }),
    },
    longUnregistered: 0,
    unregistered: 0,
  });

  if (firstLoopAt === undefined) {
    const times = { lastProbeTime: null, lastTransitionTime: null };
    const clusterWide = { health: { nodeCounts: buildNodeCounts(0), ...times }, scaleUp: times, scaleDown: times };
    return formatDocument({ autoscalerStatus: 'Initializing', ...(usesJsonEncoding && { clusterWide }) });
  }

  const resolutionMs = usesJsonEncoding ? timestampResolutionMs : 1;
  const times = {
    lastProbeTime: formatTimestamp(writtenAt, resolutionMs),
    lastTransitionTime: formatTimestamp(firstLoopAt, resolutionMs),
  };
  const scaleUp = { status: 'NoActivity', ...times };
  // A loop that finds the cluster unhealthy ends before it considers a scale-down.
  const scaleDown = { status: 'NoCandidates', ...(!isClusterUnhealthy && times) };
  const health = isClusterUnhealthy
    ? { status: 'Unhealthy', nodeCounts: buildNodeCounts(8, 6), ...times }
    : { status: 'Healthy', nodeCounts: buildNodeCounts(8), ...times };
  const groups = nodeGroups.map((name) => ({
    name,
    health: {
      status: 'Healthy',
      nodeCounts: buildNodeCounts(1),
      cloudProviderTarget: status.emptyGroups?.includes(name) ? 0 : 1,
      minSize: 1,
      maxSize: 5,
      ...times,
    },
    scaleUp: {
      ...scaleUp,
      ...(usesJsonEncoding && { backoffInfo: {} }),
      ...(status.backoffMessage && { status: 'Backoff', backoffInfo: { errorMessage: status.backoffMessage } }),
    },
    scaleDown,
  }));
  return formatDocument({
    autoscalerStatus: 'Running',
    clusterWide: { health, scaleUp, scaleDown },
    ...(groups.length > 0 && { nodeGroups: groups }),
  });
}
