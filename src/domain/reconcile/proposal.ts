// A proposal is what a cluster needs from its Git source. The pull request that makes it is another layer's concern.
import type { ClusterInfo } from '../model/cluster.ts';
import type { GitSource } from '../model/git-source.ts';
import type { Finding } from '../model/outcome.ts';
import type { Settings } from '../model/settings.ts';
import type { Target } from '../releases/selection.ts';
import type { CanaryState } from '../rollout/canary.ts';

export interface UpdateProposal {
  kind: 'update';
  tag: string;
  tagOrigin: Target['tagOrigin'];
  /** True if the image was already patched and verified on the cluster. */
  isVerified: boolean;
  /** The result of the preflight on the live cluster. */
  findings: Finding[];
}

/** Applies only while the source declares `failedTag`. */
interface RevertProposal {
  kind: 'revert';
  tag: string;
  failedTag: string;
  reason: string;
  /** True if the cluster already runs `tag` again. */
  isRestored: boolean;
  /** True if the failed image is in another repository, which may lack `tag`. */
  hasMoved: boolean;
}

export type Proposal =
  | UpdateProposal
  | RevertProposal
  /** The cluster needs no change. A pull request for `failedTag` is closed even if another cluster opened it. */
  | { kind: 'withdraw'; failedTag?: string };

export interface ProposalRequest {
  proposal: Proposal;
  cluster: ClusterInfo;
  settings: Settings;
  /** With its path expanded for `cluster`. */
  source: GitSource;
  /** Of an update's tag. Undefined if the caller has no canary. */
  canaryState?: CanaryState;
  /** False if this cluster is known to have no open pull request. */
  mayBeOpen: boolean;
  /** The running tag, unless a controller owns the Deployment. A pull request for it is still needed. */
  patchedTag?: string;
  /** Overrides a failure of the image on a cluster that shares the source. */
  force: boolean;
  /** Overrides an operator's rejection of the change. */
  reopens: boolean;
  dryRun: boolean;
  /** True if `cluster.minor` is assumed. The clusters that share the source are then assumed to have it too. */
  isMinorAssumed: boolean;
}

export const PROPOSAL_RESULT_KINDS = [
  'open',
  // In a dry run, a pull request would be opened.
  'planned',
  // The source needs no change.
  'unchanged',
  // An operator closed or reverted the pull request.
  'rejected',
  'shared',
  'unsupported',
  'failed',
] as const;

export interface ProposalResult {
  kind: (typeof PROPOSAL_RESULT_KINDS)[number];
  url?: string;
  /** Why the pull request does not make the proposal. */
  message?: string;
  /** Whether a failure is transient. */
  retryable?: boolean;
  /** In a dry run, the change to the source. */
  diff?: string;
  /** In a dry run, whether a real run would write to the Git host. */
  needsWrite?: boolean;
}

/** The last proposal that was taken to the Git host. */
export interface ProposalRecord {
  /** Identifies the proposal and the source. */
  key: string;
  /** The tag of an update that the cluster does not run yet. */
  pendingTag?: string;
  isForced?: boolean;
  checkedAt: number;
  result: ProposalResult;
}

/** A failed call may have opened a pull request, or left one open. */
export const mayBeOpen = (record?: ProposalRecord): boolean =>
  record?.result.kind === 'open' || record?.result.kind === 'failed';
