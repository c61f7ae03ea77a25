import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { createCondition, type OutcomeDetails } from '../model/outcome.ts';
import { type Flag, getBooleanFlag, getFlagValue } from './command-line.ts';
import { formatKubectl } from './fixes/syntax.ts';

export interface NamespacedName {
  namespace: string;
  name: string;
}

/** The fields of a Cluster Autoscaler Deployment that the reconciler reads. */
export interface Autoscaler extends NamespacedName {
  /** The kubeconfig context that `aws eks update-kubeconfig` creates for its cluster. Undefined for a manifest. */
  kubeContext?: string;
  uid?: string;
  resourceVersion?: string;
  generation: number;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** Field managers, in the order of `metadata.managedFields`. */
  managers: string[];
  ownerReference?: string;

  container: string;
  image: string;
  flags: Flag[];
  serviceAccount: string;
  environment: ContainerEnvironment;
  /** Identifies what an operator sets besides the image: the flags, the environment, the resources and the service account. */
  containerHash: string;
  /** A label selector for its pods. */
  selector: string;

  replicas: number;
  paused: boolean;
  /** True if the rollout strategy keeps an old pod running until a new pod is available. */
  keepsOldPod: boolean;
  rolloutComplete: boolean;
  availableReplicas: number;
  /** When the Deployment last made progress on a rollout. */
  progressedAt?: number;
}

/** The environment variables that a container sets. */
export interface ContainerEnvironment {
  names: string[];
  /** True if it also loads variables from a ConfigMap or Secret, whose names are unknown. */
  hasEnvFrom: boolean;
}

export const formatNamespacedName = ({ namespace, name }: NamespacedName): string => `${namespace}/${name}`;

export const NO_AUTOSCALER = createCondition('skipped', 'no-autoscaler', 'No Deployment runs Cluster Autoscaler.');

/** The condition for a cluster in which none of `autoscalers` has replicas. */
export const createInactiveCondition = ([autoscaler]: Autoscaler[]): OutcomeDetails =>
  autoscaler
    ? createCondition('skipped', 'scaled-to-zero', `${formatNamespacedName(autoscaler)} has no replicas.`)
    : NO_AUTOSCALER;

export const hasReplicas = ({ replicas }: Autoscaler): boolean => replicas > 0;

/** Blocks if more than one of `autoscalers` has replicas. */
export function findAmbiguity(autoscalers: Autoscaler[]): OutcomeDetails | undefined {
  const names = autoscalers
    .filter(hasReplicas)
    .map((autoscaler) => `${formatNamespacedName(autoscaler)} (${autoscaler.container})`);
  return names.length > 1
    ? createCondition('blocked', 'ambiguous', `More than one container runs Cluster Autoscaler: ${names.join(', ')}.`)
    : undefined;
}

/** Returns the names of the status ConfigMap and the lease. Flags can rename or disable each. */
export function getSignalRefs({ flags }: Autoscaler): { namespace: string; status?: string; lease?: string } {
  const status = getFlagValue(flags, 'status-config-map-name') ?? 'cluster-autoscaler-status';
  const lease = getFlagValue(flags, 'leader-elect-resource-name') ?? getFlagValue(flags, 'lease-resource-name');
  return {
    // The default is kube-system, not the pod's namespace.
    namespace: getFlagValue(flags, 'namespace') || 'kube-system',
    status: getBooleanFlag(flags, 'write-status-configmap') === false ? undefined : status,
    lease: getBooleanFlag(flags, 'leader-elect') === false ? undefined : (lease ?? 'cluster-autoscaler'),
  };
}

export const DEFAULT_SCAN_INTERVAL_MS = 10 * SECOND_MS;

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: SECOND_MS, m: MINUTE_MS, h: HOUR_MS };

/** Parses a flag that holds a Go duration, such as `1m30s`, `.5h` or `0`. */
export function getDurationFlagMs({ flags }: Autoscaler, name: string): number | undefined {
  const value = getFlagValue(flags, name) ?? '';
  if (/^[+-]?0$/.test(value)) return 0;
  const parts = [...value.matchAll(/(\d{1,12}\.?\d{0,9}|\.\d{1,9})([nuµm]?s|m|h)/g)];
  return parts.length > 0
    ? parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0)
    : undefined;
}

export const getScanIntervalMs = (autoscaler: Autoscaler): number =>
  Math.ceil(getDurationFlagMs(autoscaler, 'scan-interval') || DEFAULT_SCAN_INTERVAL_MS);

/** A pod whose priority is strictly below this is expendable. */
export function getPriorityCutoff({ flags }: Autoscaler): number {
  const cutoff = Number.parseInt(getFlagValue(flags, 'expendable-pods-priority-cutoff') ?? '', 10);
  return Number.isNaN(cutoff) ? -10 : cutoff;
}

/** Formats a kubectl command for the autoscaler's Deployment, in its cluster's context. */
export function formatKubectlCommand(autoscaler: Autoscaler, verb: string, ...extraArguments: string[]): string {
  const { kubeContext, namespace, name } = autoscaler;
  return formatKubectl(kubeContext, verb, '--namespace', namespace, `deployment/${name}`, ...extraArguments);
}
