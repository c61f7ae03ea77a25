import { formatTimestamp } from '../../util/time.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { findControllerName } from '../autoscaler/install-method.ts';
import { parseImage } from '../model/image.ts';
import type { Finding, OutcomeDetails } from '../model/outcome.ts';
import { getEffectiveVersion, type Minor, parseTagMinor } from '../model/version.ts';
import { checkDiagnosis } from '../preflight/learned.ts';
import { listUpgradeNotes } from '../preflight/notes.ts';
import { checkKnownMinor } from '../preflight/preflight.ts';
import { getRetryTime } from './evidence.ts';
import { getRequestedImage, type ImageFailure, type RolloutState } from './state.ts';

const NO_STATUS: Finding = {
  code: 'partial-proof',
  severity: 'warning',
  message: 'The autoscaler writes no status, so its loop could not be verified.',
};

const NO_LOG: Finding = {
  code: 'partial-proof',
  severity: 'warning',
  message: "The autoscaler's log could not be read, so an error that fails every scale-up would have been missed.",
  fix: "Allow `get` on pods/log in the autoscaler's namespace, and let the API server reach the kubelets.",
};

/** The findings for what the log of `failure` named. */
export const explainFailure = (autoscaler: Autoscaler, minor: Minor, { image, diagnosis }: ImageFailure): Finding[] =>
  checkDiagnosis(autoscaler, getEffectiveVersion(parseImage(image).tag, minor), diagnosis);

/** The result of a rollout that has completed. */
export function getRolloutCondition(rollout: RolloutState, autoscaler: Autoscaler): OutcomeDetails {
  const { phase, image, previousImage, minor, expectsStatus, lacksLog, recovered, conclusion = '' } = rollout;
  if (phase === 'verified') {
    const notes = [
      ...checkKnownMinor(parseTagMinor(parseImage(image).tag) ?? minor),
      ...listUpgradeNotes(autoscaler, minor, previousImage, getRequestedImage(rollout)),
    ];
    const findings = [...(expectsStatus ? [] : [NO_STATUS]), ...(lacksLog ? [NO_LOG] : []), ...notes];
    return { status: 'updated', message: conclusion, desiredImage: image, previousImage, findings };
  }
  const failure = rollout.failures.at(-1);
  const { reason, message = '' } = failure ?? {};
  // A controller's image returns to the previous one by a merged revert, after which only `--force` retries.
  const retryAt = recovered && failure && !findControllerName(autoscaler) ? getRetryTime(failure) : undefined;
  const retryNote = retryAt === undefined ? '' : ` The service tries again after ${formatTimestamp(retryAt)}.`;
  const status = recovered ? 'rolled-back' : 'unhealthy';
  return {
    status,
    reason,
    message: `${message} ${conclusion}${retryNote}`,
    desiredImage: getRequestedImage(rollout),
    previousImage,
    findings: failure && explainFailure(autoscaler, minor, failure),
  };
}
