import type { Health } from '../autoscaler/health.ts';
import { createCondition, type Finding, type OutcomeDetails } from '../model/outcome.ts';
import type { CanaryRequest } from '../rollout/canary-admission.ts';
import type { ProposalRecord, UpdateProposal } from './proposal.ts';
import type { ReconcileHistory, WaitCause } from './request.ts';

/** How a reconciliation ends, unless an error ends it. */
export interface Conclusion {
  kind: 'conclusion';
  condition: OutcomeDetails;
  waitingFor?: WaitCause;
  /** Undefined if health was not evaluated. */
  health?: Health;
  /** In a dry run, the update that a real run would start. */
  pendingUpdate?: CanaryRequest;
  /** In a dry run, true if a real run would roll back. */
  hasPendingRollback?: boolean;
  /** The registry queries that failed. Undefined if no image was resolved. */
  registryFindings?: Finding[];
  /** The update that only a change of the source can make. In a dry run, also one that a real run would patch first. */
  proposal?: UpdateProposal;
  proposalRecord?: ProposalRecord;
  /** What the job that starts the update in the next maintenance window must know of this request. */
  deferral?: Pick<ReconcileHistory, 'deferredTrigger' | 'deferredForcedTag'>;
}

export const createConclusion = (condition: OutcomeDetails, waitingFor?: WaitCause): Conclusion => ({
  kind: 'conclusion',
  condition,
  waitingFor,
});

export const WAIT_FOR_CONTROL_PLANE = createConclusion(
  createCondition('waiting', 'cluster-updating', 'The control plane is being updated.'),
  'control-plane',
);
