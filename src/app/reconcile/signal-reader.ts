// The signals of one observation of the Deployment. Each is read on first use, and at most once.
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import type { Pod } from '../../domain/autoscaler/pod.ts';
import { getLeaderLogSeconds, type LeaderLog, type Lease } from '../../domain/autoscaler/signals.ts';
import type { AutoscalerStatus } from '../../domain/autoscaler/status.ts';
import { NEWEST_VERSION } from '../../domain/model/version.ts';
import { canWriteStatus, isStatusWrite } from '../../domain/preflight/access-review.ts';
import { listRequirements } from '../../domain/preflight/access.ts';
import type { Signals, Workload } from '../../domain/reconcile/observation.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import { reviewAccess } from './access-review.ts';
import { runBestEffort } from './best-effort.ts';
import type { ReconcileContext } from './observe.ts';

export interface SignalReader {
  getStatus: () => Promise<AutoscalerStatus | undefined>;
  getLease: () => Promise<Lease | undefined>;
  getWorkload: () => Promise<Workload | undefined>;
  getStatusAccess: () => Promise<boolean | undefined>;
  getLeaderLog: (pod: Pod) => Promise<LeaderLog | undefined>;
  getPodLog: (pod: Pod, options: { previousRun: boolean }) => Promise<string | undefined>;
  /** Those that have been read so far. */
  getSignals: () => Signals;
}

export function createSignalReader(
  context: ReconcileContext,
  autoscaler: Autoscaler,
  getServerTimeMs: () => number,
): SignalReader {
  const { kubernetes } = context;
  const signals: Signals = {};
  const reads = new Map<keyof Signals, Promise<void>>();

  async function readOnce<Key extends keyof Signals>(
    key: Key,
    read: () => Promise<Signals[Key]>,
  ): Promise<Signals[Key]> {
    await reads.getOrInsertComputed(key, async () => {
      signals[key] = await read();
      // A slow kubelet must not age the other signals.
      if (key !== 'podLog' && key !== 'leaderLog') signals.readAt = getServerTimeMs();
    });
    return signals[key];
  }

  async function reviewStatusAccess(): Promise<boolean> {
    const requirements = listRequirements(autoscaler, NEWEST_VERSION).filter(isStatusWrite);
    return canWriteStatus(await reviewAccess(kubernetes, autoscaler, requirements, { canWrite: false }));
  }

  async function readLeaderLog(pod: Pod): Promise<LeaderLog> {
    const options = { previousRun: false, sinceSeconds: getLeaderLogSeconds(autoscaler) };
    const text = await catchExternalError(() => kubernetes.readPodLog(autoscaler, pod, options));
    return text instanceof ExternalError ? { error: text.message } : { text };
  }

  const readPodLog = async (pod: Pod, options: { previousRun: boolean }): Promise<string> =>
    (await runBestEffort(context, "read the pod's log", () => kubernetes.readPodLog(autoscaler, pod, options))) ?? '';

  return {
    getStatus: () => readOnce('status', () => kubernetes.getStatus(autoscaler)),
    getLease: () => readOnce('lease', () => kubernetes.getLease(autoscaler)),
    getWorkload: () => readOnce('workload', () => kubernetes.getWorkload(autoscaler)),
    getStatusAccess: () => readOnce('canWriteStatus', reviewStatusAccess),
    getLeaderLog: (pod) => readOnce('leaderLog', () => readLeaderLog(pod)),
    getPodLog: (pod, options) => readOnce('podLog', () => readPodLog(pod, options)),
    getSignals: () => ({ ...signals }),
  };
}
