import { formatKubectlCommand, formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import { formatDeploymentFix } from '../../domain/autoscaler/fixes/deployment-fix.ts';
import { createLoopFinding, evaluateHealth, type HealthContext } from '../../domain/autoscaler/health.ts';
import { extractAwsDenials } from '../../domain/autoscaler/log-diagnosis.ts';
import { appendLogExcerpt } from '../../domain/autoscaler/pod-log.ts';
import { hasCrashed, isReady, OOM_EXPLANATION, type Pod } from '../../domain/autoscaler/pod.ts';
import { findLeader, getLeaderLogSeconds, type HealthSignals } from '../../domain/autoscaler/signals.ts';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import { formatCount } from '../../util/text.ts';
import { DAY_MS } from '../../util/time.ts';
import type { PodLogOptions } from '../reconcile/ports.ts';

// A denial in an older line may have been fixed.
const RECENT_LOG_SECONDS = 30 * 60;

/** `readLog` returns undefined if the log cannot be read. */
export async function checkHealth(
  signals: HealthSignals,
  context: HealthContext,
  readLog: (pod: Pod, options: PodLogOptions) => Promise<string | undefined>,
): Promise<Finding[]> {
  const { autoscaler, pods, nowMs } = signals;
  const createFindings = (cause: string, fix: string): Finding[] => [
    {
      code: 'not-working',
      severity: 'error',
      message: `${formatNamespacedName(autoscaler)} is not scaling. ${cause}`,
      fix,
    },
  ];
  if (autoscaler.replicas === 0)
    return createFindings('It has no replicas.', formatDeploymentFix(autoscaler, { replicas: 1 }));

  const leader = findLeader(signals)?.pod;
  const leaderText =
    leader && (await readLog(leader, { previousRun: false, sinceSeconds: getLeaderLogSeconds(autoscaler) }));
  const leaderLog = leaderText === undefined ? undefined : { text: leaderText };
  const initialHealth = evaluateHealth({ ...signals, leaderLog }, context);
  const suspectPod = initialHealth.kind === 'healthy' ? undefined : initialHealth.pod;
  const pod = suspectPod ?? leader ?? pods.find(isReady);
  const previousRun = initialHealth.kind === 'degraded' && hasCrashed(suspectPod, initialHealth.failure);
  const sinceSeconds = suspectPod ? undefined : RECENT_LOG_SECONDS;
  const isUnreadable = leader !== undefined && leaderLog === undefined;
  const podLog = (pod && !isUnreadable && (await readLog(pod, { previousRun, sinceSeconds }))) || '';
  const health = evaluateHealth({ ...signals, leaderLog, podLog }, { ...context, escalatesDeniedBackoffs: true });
  if (health.kind === 'degraded' && !health.findings) {
    const logArguments = ['--container', autoscaler.container, '--tail=100', ...(previousRun ? ['--previous'] : [])];
    return createFindings(
      appendLogExcerpt(health.failure.message, podLog),
      formatKubectlCommand(autoscaler, 'logs', ...logArguments),
    );
  }

  return [
    ...(health.kind === 'degraded' && health.failure.reason === 'loop-failing'
      ? [createLoopFinding(health.failure)]
      : []),
    ...(health.kind === 'progressing'
      ? [createNotCheckedFinding("Not checked: the autoscaler's loop, because the autoscaler is still starting.")]
      : (health.findings ?? [])),
    ...pods.filter(({ oomKilledAt = -Infinity }) => nowMs - oomKilledAt < DAY_MS).map(createOomFinding),
    ...extractAwsDenials(podLog).map(createDenialFinding),
  ];
}

const createOomFinding = ({ name, restartCount }: Pod): Finding => ({
  code: 'out-of-memory',
  severity: 'warning',
  message: `The pod ${name} has had ${formatCount(restartCount, 'restart')}. ${OOM_EXPLANATION}`,
});

const createDenialFinding = (line: string): Finding => ({
  code: 'aws-denied',
  // Without these actions, groups that have nodes still scale.
  severity: /Describe(?:ScalingActivities|InstanceTypes|Nodegroup)/.test(line) ? 'warning' : 'error',
  message: `AWS denies the autoscaler a call: "${line}".`,
  fix: "Allow the action in the policy of the autoscaler's IAM role.",
});
