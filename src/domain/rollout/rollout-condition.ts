import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import type { Finding, SyncCondition } from '../model/outcome.ts';
import { listUpgradeNotes } from '../preflight/notes.ts';
import { getRequestedImage, type RolloutState } from './state.ts';

const PARTIAL_VERIFICATION: Finding = {
  code: 'partial-proof',
  severity: 'warning',
  message: 'The autoscaler writes no status, so its loop could not be verified.',
};

/** The result of a rollout that has completed. */
export function getRolloutCondition(rollout: RolloutState, autoscaler: Autoscaler): SyncCondition {
  const { phase, image, previousImage, minor, expectsStatus, recovered, conclusion = '' } = rollout;
  if (phase === 'verified') {
    const notes = listUpgradeNotes(autoscaler, minor, previousImage, getRequestedImage(rollout));
    const findings = expectsStatus ? notes : [PARTIAL_VERIFICATION, ...notes];
    return { status: 'updated', message: conclusion, desiredImage: image, previousImage, findings };
  }
  const { reason, message = '' } = rollout.failures.at(-1) ?? {};
  const status = recovered ? 'rolled-back' : 'unhealthy';
  return {
    status,
    reason,
    message: `${message} ${conclusion}`,
    desiredImage: getRequestedImage(rollout),
    previousImage,
  };
}
