// Parses the autoscaler's status ConfigMap, which is text up to 1.29 and YAML from 1.30.
import { FAILSAFE_SCHEMA, load } from 'js-yaml';
import * as z from 'zod';

export interface AutoscalerStatus {
  phase: 'initializing' | 'running' | 'unreadable';
  /** When the last loop ran. Undefined unless the phase is `running`. */
  probedAt?: number;
  /** A crash loop keeps this recent, because every start writes `Initializing`. */
  writtenAt?: number;
  /** When the cluster-wide health last changed. A restart resets it to the first loop. */
  healthChangedAt?: number;
  /** Too many nodes are unready, so the autoscaler does not scale. */
  isClusterUnhealthy: boolean;
  nodeGroups: string[];
  /** Those whose target size is 0. */
  emptyGroups: string[];
  /** The groups whose last scale-up failed. The text format has no message. */
  backoffs: { name: string; message?: string }[];
}

const UNREADABLE: AutoscalerStatus = {
  phase: 'unreadable',
  isClusterUnhealthy: false,
  nodeGroups: [],
  emptyGroups: [],
  backoffs: [],
};

/** Accepts RFC 3339, and Go's default format: `2027-01-04 10:00:00.123456789 +0000 UTC m=+20.1`. */
function parseTimestamp(text = ''): number | undefined {
  const [, day, time, zone] = /^(\d{4}-\d\d-\d\d)[ T]([\d:.]{8,18}) ?(Z|[+-]\d\d:?\d\d)/.exec(text) ?? [];
  const timeMs = Date.parse(`${day}T${time}${zone?.replace(/(\d\d)(\d\d)$/, '$1:$2')}`);
  // Go's zero time, in the year 1, means never.
  return timeMs > 0 ? timeMs : undefined;
}

const healthSchema = z
  .object({ status: z.string(), lastProbeTime: z.string(), lastTransitionTime: z.string() })
  .partial();

const groupSchema = z.object({
  name: z.string(),
  health: z.object({ cloudProviderTarget: z.string() }).optional().catch(undefined),
  scaleUp: z
    .object({ status: z.string(), backoffInfo: z.object({ errorMessage: z.string() }).optional().catch(undefined) })
    .optional()
    .catch(undefined),
});
type GroupStatus = z.output<typeof groupSchema>;

const yamlStatusSchema = z.object({
  time: z.string().optional(),
  autoscalerStatus: z.string(),
  clusterWide: z.object({ health: healthSchema.optional() }).optional(),
  nodeGroups: z.array(groupSchema).catch([]),
});

function buildStatus(
  time: string | undefined,
  health: z.output<typeof healthSchema>,
  groups: GroupStatus[],
): AutoscalerStatus {
  const probedAt = parseTimestamp(health.lastProbeTime);
  return {
    phase: probedAt === undefined ? 'initializing' : 'running',
    probedAt,
    writtenAt: parseTimestamp(time),
    healthChangedAt: parseTimestamp(health.lastTransitionTime),
    isClusterUnhealthy: health.status === 'Unhealthy',
    nodeGroups: groups.map(({ name }) => name),
    emptyGroups: groups.filter((group) => group.health?.cloudProviderTarget === '0').map(({ name }) => name),
    backoffs: groups
      .filter(({ scaleUp }) => scaleUp?.status === 'Backoff')
      .map(({ name, scaleUp }) => ({ name, message: scaleUp?.backoffInfo?.errorMessage })),
  };
}

function parseTextStatus(text: string, time: string): AutoscalerStatus {
  const [clusterWide = '', groups = ''] = text.split('\nNodeGroups:');
  const [, status, lastProbeTime, lastTransitionTime] =
    /^ +Health: +(\w+).*\n +LastProbeTime: +(.*)(?:\n +LastTransitionTime: +(.*))?/m.exec(clusterWide) ?? [];
  const nodeGroups = groups
    .split(/^ {1,8}Name: {1,20}/m)
    .slice(1)
    .map((block) => ({
      name: /^.*/.exec(block)?.[0].trim() ?? '',
      health: { cloudProviderTarget: /cloudProviderTarget=(\d+)/.exec(block)?.[1] ?? '' },
      scaleUp: { status: /^ {1,8}ScaleUp: +(\w+)/m.exec(block)?.[1] ?? '' },
    }));
  return buildStatus(time, { status, lastProbeTime, lastTransitionTime }, nodeGroups);
}

function parseYamlStatus(text: string): AutoscalerStatus {
  try {
    const { time, autoscalerStatus, clusterWide, nodeGroups } = yamlStatusSchema.parse(
      load(text, { schema: FAILSAFE_SCHEMA, maxAliases: 0 }),
    );
    const health = autoscalerStatus === 'Running' ? clusterWide?.health : undefined;
    return buildStatus(time, health ?? {}, nodeGroups);
  } catch {
    return UNREADABLE;
  }
}

export function parseStatus(text: string): AutoscalerStatus {
  const time = /^Cluster-autoscaler status at (.*)/.exec(text)?.[1];
  return time === undefined ? parseYamlStatus(text) : parseTextStatus(text, time);
}
