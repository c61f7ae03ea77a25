/** The meaning and the fix of each finding code. The reference docs are generated from this table. */
export const FINDINGS = {
  'missing-rbac':
    "The autoscaler's service account lacks a rule. An error if the release would hang or stop scaling, else a warning. Apply the rule in the fix, or upgrade to the chart that it names.",
  'removed-flag':
    'The release exits on a flag that it has removed, or does not have yet. The fix gives the replacement.',
  'invalid-flag':
    'A flag that no release has, a value that the release rejects, or a discovery tag that can match no group. It blocks an update only if the running release accepts it. Correct the flag.',
  'invalid-chart-value':
    'From `check`: the declared chart version fails on a value, or renders an object that the API server rejects. Apply the fix, or run `bump`.',
  'missing-api':
    'A flag makes the release wait for an API version that the cluster does not serve. Install the matching CustomResourceDefinition.',
  'shared-discovery':
    "The discovery flag does not name the cluster, so it also selects other clusters' groups. An error from `audit` if it does so now. Apply the fix.",
  'ignored-priorities':
    'The priority expander cannot read its ConfigMap, so it prefers no group. Correct the ConfigMap.',
  'untagged-empty-group':
    'A restart makes the autoscaler forget what the nodes of an empty, untagged group were like. Add node template tags.',
  'no-deployment':
    'From `check`: the chart renders no Deployment without `autoDiscovery.clusterName` or `autoscalingGroups`. Set one.',
  'missing-region':
    'From 1.35 the pod needs a region in its environment: set AWS_REGION. Only a warning where it may come from `envFrom`, or be injected into a pod that a manifest does not show.',
  'unsafe-strategy':
    'The rollout removes the only working pod first, so an image that the nodes cannot pull would stop scaling. Apply the fix.',
  'known-fault':
    'The release has a fault that upstream fixed later. An error if this install is known to trigger it. Use a later patch.',
  'admission-denied': 'An admission policy denied a dry run of the patch. Allow the image there.',
  'not-checked': 'A check could not run. The message names the check and what it requires.',
  'changed-default':
    'A flag that you do not set has a different default in the target. Set it to keep the old behaviour.',
  'release-notes': 'Links to the release notes between the two images.',
  'newer-patch': 'A newer patch of the same minor exists. Run `sync`, `backfill` or `bump`, or set `followPatches`.',
  'derived-tag':
    "From `check` and `bump`: the source derives its tag from the cluster's version, so a pinned tag is not applied. Edit the expression to take another patch.",
  'digest-mismatch':
    "The image is pinned to a digest that is not its tag's, so another release may be running. Correct it, unless it is that of one architecture.",
  unverified:
    'An image was patched but its verification did not complete, for example after Ctrl-C. Run `sync`, which verifies it or rolls it back.',
  'change-at-source':
    'Helm, Terraform or `kubectl apply` will restore the previous image at its next run. Change the value in the fix.',
  'gitops-managed': 'A controller owns the Deployment. Commit the change in the fix.',
  'source-change': 'From `plan`: the diff that a pull request makes in the source.',
  'shared-source':
    'No pull request was opened, because other clusters use the same source and cannot take the image. The message names them.',
  'no-pull-request':
    'A pull request could not be opened, updated or closed. The message gives the cause. A failure of the Git host is retried.',
  'partial-proof':
    'The autoscaler writes no status, or its log could not be read, so its main loop was not fully verified. Let it write the status ConfigMap, or allow `get` on `pods/log`.',
  'no-status':
    'The status ConfigMap is missing, so a hang would not be detected. Check that the autoscaler may write it, and may acquire its lease.',
  'no-node-groups': 'The autoscaler runs but has found no node group. Check its discovery tags and its IAM policy.',
  'cluster-unhealthy':
    'The autoscaler reports too many unready nodes, and does not scale until they recover. Repair or remove those nodes.',
  'loop-failing':
    "The autoscaler's log shows an error that ends every loop or fails every scale-up. Fix the cause that the message quotes.",
  'rollback-paused':
    'The patched image has failed, and `mode: report` or `off` prevents its rollback. Run the fix, or end the pause.',
  'group-backoff':
    'A scale-up of a group failed, and the autoscaler does not use the group for a while. The message quotes the cause. An error from `audit` if AWS denied the call.',
  'not-working': "From `audit`: the autoscaler crashes, hangs or has no pod. Read the pod's log.",
  stale:
    'In `status`: the service has missed two sweeps of this cluster, so its record may be out of date. Check that its account can be listed, and whether an alarm is active.',
  'version-skew':
    "From `audit`: the autoscaler's minor is not the cluster's. From `plan --kubernetes-version`: it is already above it. Run `sync`.",
  'mistyped-tag': 'From `audit`: an upstream image whose tag lacks the `v`, and cannot be pulled. Run `sync`.',
  'out-of-memory':
    'From `audit`: the autoscaler was OOMKilled within the last day, and runs again. Raise its memory limit.',
  'aws-denied': "The autoscaler's log shows that AWS denies a call. Add the action to its IAM role.",
  'pending-pods':
    'From `audit`: no group can take a pending pod. The message gives the cause for each group, and what the autoscaler reported.',
  'undiscovered-group':
    'From `audit`: a group of this cluster lacks the discovery tags. An error if a pending pod needs it. Run the fix.',
  'missing-template-tag':
    'From `audit`: a group at zero cannot scale up for a pending pod, because no tag declares a label or a taint. Run the fix.',
  'unread-tag':
    'From `audit`: a tag that the autoscaler never reads, because of its key, the resource that has it, or the running release. Run the fix.',
  'invalid-tag-value':
    'From `audit`: a resource tag that is not a Kubernetes quantity, or a taint tag that is not `value:Effect`. The autoscaler silently ignores it. Run the fix.',
  'missing-resource-tag':
    'From `audit`: a group at zero cannot scale up for a pending pod, because no tag declares enough of the resource. Run the fix.',
  'unmanaged-node':
    'From `audit`: a node outside every autoscaled group makes the autoscaler log a warning in each loop. Annotate it.',
  'misplaced-annotation':
    'From `audit`: `k8s.io/cluster-autoscaler-enabled` is a label, which does nothing, or is on an autoscaled node, which then counts as deleted. Run the fix.',
  'expendable-workload':
    'From `audit`: its priority is below the cutoff, so it never triggers a scale-up. An error for an over-provisioning placeholder, a warning while its pods are pending, else information.',
  'drill-passed': 'From `drill`: a step passed. The message has the timings.',
  'drill-failed': 'From `drill`: a step failed while the autoscaler was running. Read its log, and run `audit`.',
  'drill-side-effect':
    "From `drill`: a pod that the drill did not create ran on the drill's node, or an existing node was removed. A removed node is a warning, and the exit code is then 1. Check that the pods were recreated.",
};
export type FindingCode = keyof typeof FINDINGS;
