// The log messages of errors that end the autoscaler's loop before it scales, or that fail every scale-up.

export interface LoopErrorRule {
  pattern: RegExp;
  /** A semver range. Undefined for every release. */
  releases?: string;
  /** True if the loop ends before it writes the status. While the status advances, such an error is over. */
  freezesStatus?: boolean;
  /** Matches the earlier entry that gives the cause. */
  causePattern?: RegExp;
}

const TEMPLATE_CAUSE = /Failed to query launch (?:template|configuration)/;

export const LOOP_ERRORS: LoopErrorRule[] = [
  { pattern: /Failed to refresh cloud provider config/, freezesStatus: true },
  { pattern: /Failed to get (?:node list|daemonset list)|Failed to update cluster state/, freezesStatus: true },
  { pattern: /Failed to get node infos for groups/, freezesStatus: true, causePattern: TEMPLATE_CAUSE },
  { pattern: /Failed to fix node group sizes|Failed adding upcoming nodes to cluster snapshot/ },
  // Each scale-up sums the resources of every group, so one group without a template fails all. 1.35 skips that group.
  { pattern: /Unable to build proper template node/, releases: '<1.35.0', causePattern: TEMPLATE_CAUSE },
  { pattern: /Failed to scale up: could not compute total resources/, causePattern: TEMPLATE_CAUSE },
];
