// The objects that a drill creates.
import type { PodRequest, PriorityTier } from '../../app/drill/ports.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { SECOND_MS } from '../../util/time.ts';

export const NAME_PREFIX = `${PRODUCT}-drill-`;
export const DRILL_LABEL = `${PRODUCT}/drill`;
export const HEARTBEAT_ANNOTATION = `${PRODUCT}/heartbeat`;
export const HOSTNAME_LABEL = 'kubernetes.io/hostname';
export const GUARD_LABEL = `${PRODUCT}/guard`;
const SAFE_TO_EVICT_ANNOTATION = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const POD_LABEL = `${PRODUCT}/pod`;

const roundUpToSeconds = (durationMs: number): number => Math.ceil(durationMs / SECOND_MS);
const formatPriorityClassName = (id: string, tier: string): string => `${NAME_PREFIX}${id}-${tier}`;

export const buildHeartbeatAnnotation = (): Record<string, string> => ({
  [HEARTBEAT_ANNOTATION]: new Date().toISOString(),
});

export const buildNamespace = (id: string): object => ({
  metadata: {
    name: NAME_PREFIX + id,
    labels: { [DRILL_LABEL]: id, 'pod-security.kubernetes.io/enforce': 'restricted' },
    annotations: buildHeartbeatAnnotation(),
  },
});

export const buildPriorityClass = (id: string, namespaceUid: string, tier: string, value: number): object => ({
  metadata: {
    name: formatPriorityClassName(id, tier),
    labels: { [DRILL_LABEL]: id },
    // Deleting the namespace manually then also garbage-collects the priority class.
    ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: NAME_PREFIX + id, uid: namespaceUid }],
  },
  value,
  preemptionPolicy: tier === ('preemptor' satisfies PriorityTier) ? 'PreemptLowerPriority' : 'Never',
});

export function buildPod(id: string, request: PodRequest): object {
  const { name, tier, image, group, hostnames, activeDeadlineMs, terminationGraceMs, antiAffinityPod, isGuard } =
    request;
  const matchExpressions = [
    ...(group ? [{ key: group.key, operator: 'In', values: [group.value] }] : []),
    ...(hostnames.values.length > 0 ? [{ key: HOSTNAME_LABEL, ...hostnames }] : []),
  ];
  // The term is scoped to the namespace, so the preemptor conflicts only with the drill's own pod.
  const antiAffinityTerm = {
    topologyKey: HOSTNAME_LABEL,
    labelSelector: { matchLabels: { [POD_LABEL]: antiAffinityPod } },
  };
  return {
    metadata: {
      name,
      labels: { [DRILL_LABEL]: id, [POD_LABEL]: name, ...(isGuard && { [GUARD_LABEL]: 'true' }) },
      ...(isGuard && { annotations: { [SAFE_TO_EVICT_ANNOTATION]: 'false' } }),
    },
    spec: {
      priorityClassName: formatPriorityClassName(id, tier),
      affinity: {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } },
        ...(antiAffinityPod && {
          podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [antiAffinityTerm] },
        }),
      },
      // The taints of a group with zero nodes are unknown, and a guard pod must fit any node.
      tolerations: [{ operator: 'Exists' }],
      activeDeadlineSeconds: roundUpToSeconds(activeDeadlineMs),
      terminationGracePeriodSeconds: roundUpToSeconds(terminationGraceMs ?? SECOND_MS),
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { runAsNonRoot: true, runAsUser: 65_535, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: 'pause',
          image,
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
          ...(terminationGraceMs && {
            lifecycle: { preStop: { sleep: { seconds: roundUpToSeconds(terminationGraceMs) } } },
          }),
        },
      ],
    },
  };
}
