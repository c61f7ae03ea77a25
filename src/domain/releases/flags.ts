// The command-line flags of each Cluster Autoscaler release. `releases` is a semver range.

export const FLAG_TYPES = ['string', 'boolean', 'integer', 'number', 'duration'] as const;
export type FlagType = (typeof FLAG_TYPES)[number];

/** The flags of main.go and config/flags/flags.go, by the first release that has them. */
export const FLAGS_BY_FIRST_RELEASE: Record<string, Partial<Record<FlagType, string>>> = {
  '1.0.0': {
    string: `address balancing-ignore-label cloud-config cloud-provider cluster-name cores-total estimator expander gpu-total
      grpc-expander-cert grpc-expander-url ignore-taint kubeconfig kubernetes memory-total namespace
      node-group-auto-discovery nodes status-config-map-name user-agent`,
    boolean: `aws-use-static-instance-list balance-similar-node-groups clusterapi-cloud-config-authoritative
      cordon-node-before-terminating daemonset-eviction-for-empty-nodes daemonset-eviction-for-occupied-nodes
      debugging-snapshot-enabled emit-per-nodegroup-metrics ignore-daemonsets-utilization ignore-mirror-pods-utilization
      leader-elect logtostderr node-autoprovisioning-enabled profiling regional scale-down-enabled scale-up-from-zero
      skip-nodes-with-local-storage skip-nodes-with-system-pods write-status-configmap`,
    integer: `expendable-pods-priority-cutoff gce-concurrent-refreshes max-autoprovisioned-node-group-count
      max-bulk-soft-taint-count max-empty-bulk-delete max-graceful-termination-sec max-nodes-total min-replica-count
      ok-total-unready-count scale-down-candidates-pool-min-count scale-down-non-empty-candidates-count v`,
    number: `max-total-unready-percentage scale-down-candidates-pool-ratio scale-down-gpu-utilization-threshold
      scale-down-utilization-threshold`,
    duration: `leader-elect-lease-duration leader-elect-renew-deadline leader-elect-retry-period max-bulk-soft-taint-time
      max-failing-time max-inactivity max-node-provision-time new-pod-scale-up-delay node-deletion-delay-timeout
      node-info-cache-expire-time scale-down-delay-after-add scale-down-delay-after-delete scale-down-delay-after-failure
      scale-down-unneeded-time scale-down-unready-time scan-interval unremovable-node-recheck-timeout`,
  },
  '1.24.1': { duration: 'max-nodegroup-binpacking-duration', integer: 'max-nodes-per-scaleup' },
  '1.25.0': {
    string: 'balancing-label',
    boolean: 'gce-expander-ephemeral-storage-support record-duplicated-events',
    integer: 'max-drain-parallelism max-scale-down-parallelism',
    duration: `initial-node-group-backoff-duration max-node-group-backoff-duration max-pod-eviction-time
      node-group-backoff-reset-timeout`,
  },
  '1.26.0': {
    boolean: 'enforce-node-group-min-size parallel-drain',
    duration: 'node-delete-delay-after-taint node-deletion-batcher-interval scale-down-simulation-timeout',
  },
  '1.27.0': {
    boolean: 'force-ds scale-down-unready-enabled skip-nodes-with-custom-controller-pods',
    integer: 'kube-client-burst',
    number: 'kube-client-qps max-allocatable-difference-ratio max-free-difference-ratio memory-difference-ratio',
    duration: 'gce-mig-instances-min-refresh-wait-time',
  },
  '1.28.0': { string: 'scheduler-config-file', boolean: 'parallel-scale-up' },
  '1.29.0': {
    string: 'bypassed-scheduler-names drain-priority-config kube-api-content-type startup-taint status-taint',
    boolean: 'dynamic-node-delete-delay-after-taint-enabled',
  },
  '1.29.2': { boolean: 'scale-down-delay-type-local' },
  '1.30.0': { boolean: 'frequent-loops-enabled' },
  '1.30.1': { boolean: 'enable-provisioning-requests' },
  '1.31.0': {
    boolean: 'async-node-groups bulk-mig-instances-listing-enabled enable-proactive-scaleup',
    integer: 'pod-injection-limit',
    duration: 'max-binpacking-time',
  },
  '1.31.5': { boolean: 'force-delete-failed-nodes' },
  '1.32.0': {
    string: 'lease-resource-name',
    boolean: 'check-capacity-batch-processing enable-dynamic-resource-allocation force-delete-unregistered-nodes',
    integer: 'check-capacity-provisioning-request-max-batch-size provisioning-request-max-backoff-cache-size',
    duration: `check-capacity-provisioning-request-batch-timebox provisioning-request-initial-backoff-time
      provisioning-request-max-backoff-time`,
  },
  '1.33.0': {
    string: 'check-capacity-processor-instance',
    integer: 'cluster-snapshot-parallelism',
    duration: 'blocking-system-pod-distruption-timeout',
  },
  '1.34.0': {
    boolean: 'capacity-buffer-controller-enabled capacity-buffer-pod-injection-enabled',
    duration: 'node-deletion-candidate-ttl',
  },
  '1.35.0': {
    string: 'allowed-scheduler-names',
    boolean: `enable-csi-node-aware-scheduling max-node-skip-eval-time-tracker-enabled
      node-removal-latency-tracking-enabled scale-from-unschedulable`,
    integer: 'predicate-parallelism',
    duration: 'max-node-startup-time',
  },
  '1.36.0': {
    string: 'startup-taint-prefix',
    boolean: `capacity-buffer-pod-dry-run-enabled capacity-quotas-enabled fastpath-binpacking-enabled salvo-scale-up
      scaleup-simulation-for-skipped-node-groups-enabled`,
    duration: 'max-startup-time salvo-scale-up-budget',
  },
  '1.37.0': {
    boolean: `capacity-buffer-ready-replicas-enabled enable-graceful-degradation
      enable-inter-pod-affinity-hostname-fast-path`,
    integer: 'max-concurrent-nodes-tainting scheduler-verbosity',
    duration: 'pending-pods-batching-timeout',
  },
};

/** The least value that the autoscaler accepts for an integer flag. */
export const FLAG_MINIMUMS = new Map([['max-concurrent-nodes-tainting', 1]]);

/** Registered by klog, component-base and the GCE library, and therefore not in the table. */
export const LIBRARY_FLAG_PATTERN =
  /^(?:log-|logging-format$|leader-elect-resource-|cloud-provider-gce-|skip-(?:log-)?headers$|(?:also(?:log)?to)?stderr(?:threshold)?$|(?:add-dir-header|feature-gates|legacy-stderr-threshold-behavior|one-output|vmodule)$)/;

/** `releases` exit if `--feature-gates` disables the gate. */
export const LOCKED_FEATURE_GATES = [{ name: 'DynamicResourceAllocation', releases: '>=1.35.0' }];

/** The releases that have each expander. The AWS provider has no prices, so `price` is missing. */
export const EXPANDERS = new Map([
  ...['random', 'most-pods', 'least-waste', 'priority', 'grpc'].map((name) => [name, '*'] as const),
  ['least-nodes', '>=1.29.0'],
]);

/** A flag that makes `releases` exit at start-up. */
interface RejectedFlag {
  flag: RegExp;
  releases: string;
  /** Rejected only with these values. */
  value?: RegExp;
  replacement?: FlagReplacement;
  /** True if a later patch of the same minor accepts the flag. */
  isFixedInLaterPatch?: boolean;
  /** Overrides the advice that is derived from the other fields. */
  advice?: string;
}

export interface FlagReplacement {
  name: string;
  /** Undefined if the replacement takes the value of the rejected flag. */
  value?: string;
}

export const REJECTED_FLAGS: RejectedFlag[] = [
  {
    flag: /^leader-elect-resource-lock$/,
    value: /^(?:endpoints|configmaps)$/,
    releases: '>=1.27.0',
    replacement: { name: 'leader-elect-resource-lock', value: 'leases' },
  },
  {
    flag: /^leader-elect-resource-lock$/,
    value: /^(?:endpoints|configmaps)leases$/,
    releases: '>=1.28.0',
    replacement: { name: 'leader-elect-resource-lock', value: 'leases' },
  },
  { flag: /^parallel-drain$/, releases: '>=1.32.0', advice: 'Drop the flag. --max-drain-parallelism remains.' },
  {
    flag: /^lease-resource-name$/,
    releases: '<1.32.0 || >1.32.0',
    replacement: { name: 'leader-elect-resource-name' },
  },
  { flag: /^max-empty-bulk-delete$/, releases: '>=1.33.0', replacement: { name: 'max-scale-down-parallelism' } },
  {
    flag: /^(?:node-autoprovisioning-enabled|max-autoprovisioned-node-group-count|gce-expander-ephemeral-storage-support)$/,
    releases: '>=1.33.0',
  },
  { flag: /^enable-dynamic-resource-allocation$/, value: /^(?:0|f|false)$/i, releases: '>=1.35.0' },
  { flag: /^force-delete-failed-nodes$/, releases: '1.32.0 - 1.32.2 || 1.33.0', isFixedInLaterPatch: true },
  { flag: /^leader-elect/, releases: '1.26.5 || 1.27.4 || 1.28.1 || 1.32.0', isFixedInLaterPatch: true },
  {
    flag: /^(?:logging-format|log-json-.*)$/,
    releases: '<1.26.5 || 1.27.0 - 1.27.3 || 1.28.0',
    isFixedInLaterPatch: true,
  },
];

export const CHANGED_DEFAULTS = [
  { releases: '>=1.27.0', flag: 'scale-down-simulation-timeout', oldDefault: '5m', newDefault: '30s' },
  { releases: '>=1.28.0', flag: 'parallel-drain', oldDefault: 'false', newDefault: 'true' },
  { releases: '>=1.33.0', flag: 'expander', oldDefault: 'random', newDefault: 'least-waste' },
  { releases: '>=1.34.0', flag: 'cordon-node-before-terminating', oldDefault: 'false', newDefault: 'true' },
  { releases: '>=1.35.0', flag: 'enable-dynamic-resource-allocation', oldDefault: 'false', newDefault: 'true' },
  { releases: '>=1.35.0', flag: 'frequent-loops-enabled', oldDefault: 'false', newDefault: 'true' },
  { releases: '>=1.37.0', flag: 'enable-csi-node-aware-scheduling', oldDefault: 'false', newDefault: 'true' },
];
