import { IMAGE_TAG, MODE_TAG } from './settings.ts';

export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** In descending order of severity. */
export const STATUSES = {
  unhealthy: {
    exitCode: 2,
    meaning: 'The autoscaler does not scale. Any other reason stays as a finding with its code',
  },
  'rolled-back': { exitCode: 2, meaning: 'The new image failed, and the previous image was restored' },
  failed: { exitCode: 1, meaning: 'An external error prevented the reconciliation' },
  blocked: { exitCode: 2, meaning: 'The update would be unsafe' },
  drifted: { exitCode: 2, meaning: 'The image does not match the cluster, and was not patched' },
  waiting: { exitCode: 0, meaning: 'The reconciliation is requeued' },
  updated: { exitCode: 0, meaning: 'The image was patched and verified' },
  'in-sync': { exitCode: 0, meaning: 'The image matches the cluster, and the autoscaler is not degraded' },
  skipped: { exitCode: 0, meaning: 'The cluster is out of scope' },
} as const;
export type SyncStatus = keyof typeof STATUSES;

interface ReasonTraits {
  /** The steady state after a rollout. The unreported result of that rollout replaces it. */
  followsRollout?: boolean;
  /** Expected until a new cluster has been enrolled and has an autoscaler. */
  isExpectedOnNewCluster?: boolean;
}

interface ReasonDetails extends ReasonTraits {
  severity: Severity;
  advice: string;
}

const defineReason = (severity: Severity, advice: string, traits?: ReasonTraits): ReasonDetails => ({
  severity,
  advice,
  ...traits,
});

const EXTERNAL_ERRORS = {
  'access-denied': defineReason(
    'error',
    'Grant the permission that the message names. For the access role in a cluster, apply the output of `eks-autoscaler-sync onboard CLUSTER`.',
    {
      isExpectedOnNewCluster: true,
    },
  ),
  unreachable: defineReason('error', 'Give the caller a route to the endpoint that the message names.'),
  'cluster-not-found': defineReason('warning', 'Check the name, the account and the region.'),
  throttled: defineReason('warning', 'No action is needed unless it persists. The next reconciliation retries.'),
  'api-error': defineReason('error', 'Read the error in the message. The next reconciliation retries.'),
};

const HEALTH_FAILURES = {
  'image-pull': defineReason(
    'error',
    'Let the nodes pull the image: check egress, the mirror and its repository policy.',
  ),
  unschedulable: defineReason('error', 'Add capacity for one more autoscaler pod.'),
  'crash-loop': defineReason('error', 'Fix the cause that the message quotes.'),
  'not-looping': defineReason(
    'error',
    'Fix the cause that the message quotes, such as a denied list call or an AWS error.',
  ),
  'loop-failing': defineReason(
    'error',
    'Fix the error that the message quotes, such as a denied AWS call or a deleted launch template.',
  ),
  'cluster-unhealthy': defineReason('error', 'Repair or remove the nodes that are not ready.'),
  'no-node-groups': defineReason('error', "Check the autoscaler's discovery tags and its IAM policy."),
  'no-pod': defineReason('error', "Describe the Deployment's ReplicaSet and pods to see why none becomes available."),
};
export type HealthFailureReason = keyof typeof HEALTH_FAILURES;

/** True if the container never ran. That is no evidence against its image, and the previous pod kept scaling. */
export const isPodStartFailure = (reason?: string): boolean =>
  reason === 'image-pull' || reason === 'unschedulable' || reason === 'no-pod';

/** Logs, metrics, alerts and the reference docs derive from this table. */
export const REASONS = {
  plan: defineReason(
    'warning',
    'In `mode: apply`, the service or `eks-autoscaler-sync sync CLUSTER` makes the change.',
  ),
  'gitops-managed': defineReason(
    'warning',
    'Set `source` to get a pull request, run `eks-autoscaler-sync bump` on the source, or commit the change that the findings give.',
  ),
  'pull-request-open': defineReason('warning', 'Review and merge the pull request.'),
  'pull-request-closed': defineReason(
    'warning',
    'Change the source manually, or pass `--force` to `sync` or `backfill` to open the pull request again.',
  ),
  'source-not-applied': defineReason(
    'warning',
    'Let the controller apply the source. If it already has, correct `source` in the configuration.',
  ),
  'outside-window': defineReason('info', 'No action is needed. `sync --ignore-window` makes the change now.'),
  'no-image': defineReason('warning', 'Wait for the release to be published, or push it to your mirror.', {
    followsRollout: true,
  }),

  'cluster-updating': defineReason('info', 'No action is needed. The update starts when the control plane is stable.'),
  'cluster-new': defineReason('info', 'Enrol the cluster and install the autoscaler within two hours.'),
  verifying: defineReason(
    'info',
    'No action is needed. `eks-autoscaler-sync sync CLUSTER` waits for the verification.',
  ),
  canary: defineReason('info', 'No action is needed. Other clusters verify this image first.'),

  'missing-rbac': defineReason('error', "Add the rules in the findings to the autoscaler's role."),
  'removed-flag': defineReason('error', 'Replace or drop the flags in the findings.'),
  'invalid-flag': defineReason('error', 'Correct the flags in the findings.'),
  'invalid-chart-value': defineReason('error', 'Correct the chart values in the findings.'),
  'missing-api': defineReason('error', 'Install the API in the findings, or drop the flag that needs it.'),
  'missing-region': defineReason('error', "Set AWS_REGION in the autoscaler's container."),
  'known-fault': defineReason('error', 'Use a later patch of the minor.'),
  'unsafe-strategy': defineReason('error', 'Let the Deployment start a new pod before it removes the old one.'),
  'admission-denied': defineReason(
    'error',
    'Allow the image in the admission policy that the findings name. If it is the enrolment policy, apply the output of `onboard`.',
  ),
  'too-new': defineReason('error', "Pin or declare a release of the cluster's minor or a lower one."),
  quarantined: defineReason(
    'error',
    'Wait for a newer release, or fix the cause. `--force` on `sync` or `backfill` then retries at once.',
    { followsRollout: true },
  ),
  'retry-later': defineReason(
    'error',
    'Fix the cause. The update is retried after the time in the message, or immediately with `--force`.',
    { followsRollout: true },
  ),
  reverted: defineReason(
    'warning',
    `Change the image at its source, pin it with ${IMAGE_TAG} or pause with ${MODE_TAG}.`,
  ),
  'custom-image': defineReason('warning', 'Update your own build, or set `autoscalerImageTagOverride` to replace it.'),
  ambiguous: defineReason('error', 'Select one Deployment with `deployment: NAMESPACE/NAME`.'),
  paused: defineReason(
    'warning',
    'Resume the Deployment with `kubectl rollout resume`, in the context of that cluster.',
  ),
  'invalid-tag': defineReason('error', 'Correct or remove the EKS cluster tag.'),
  'unreadable-state': defineReason(
    'error',
    'Upgrade eks-autoscaler-sync, or remove the annotation as the message shows.',
  ),
  'shared-source': defineReason(
    'error',
    'Bring every cluster that uses the source to one version, or make the change where the message says.',
  ),
  'unsupported-source': defineReason('error', 'Make or check the change manually, at the line that the message names.'),

  'source-edited': defineReason('info', 'Review and commit the edits.'),

  ...HEALTH_FAILURES,

  'no-autoscaler': defineReason('info', 'No action is needed unless the cluster should run an autoscaler.', {
    isExpectedOnNewCluster: true,
  }),
  'scaled-to-zero': defineReason('info', 'No action is needed. Updates resume when the Deployment has replicas.'),
  off: defineReason('info', 'Set `mode` to `report` or `apply` to include the cluster.'),
  'not-managed': defineReason(
    'info',
    'No action is needed. The cluster is being deleted, has failed, or is not run by EKS.',
  ),

  ...EXTERNAL_ERRORS,
};
export type Reason = keyof typeof REASONS;

/** A reason or finding code that a newer release stored. It is displayed and stored again unchanged. */
export type UnknownCode = string & { readonly isUnknownCode: true };

const REASON_DETAILS = new Map<string | undefined, ReasonDetails>(Object.entries(REASONS));

export const getReasonDetails = (reason?: Reason | UnknownCode): ReasonDetails | undefined =>
  REASON_DETAILS.get(reason);
