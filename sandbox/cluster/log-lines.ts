// The lines that the simulated autoscaler logs. A klog line has its severity and source here, and gets its time later.

export const LOOP_START_LINE = 'I static_autoscaler.go:270] Starting main loop';
export const LEASE_ACQUIRED_LINE =
  'I leaderelection.go:271] successfully acquired lease kube-system/cluster-autoscaler';
export const FLAG_LINES = Array.from({ length: 30 }, (_, index) => `I flags.go:57] FLAG: --option-${index}`);

export const DENIED_LIST_LINE =
  'E reflector.go:205] "Failed to watch" err="failed to list *v1.ResourceSlice: ' +
  'resourceslices.resource.k8s.io is forbidden: User \\"system:serviceaccount:kube-system:cluster-autoscaler\\" ' +
  'cannot list resource \\"resourceslices\\" in API group \\"resource.k8s.io\\" at the cluster scope" ' +
  'logger="UnhandledError" reflector="k8s.io/client-go/informers/factory.go:160" type="*v1.ResourceSlice"';

const formatStatusCode = (statusCode: number): string =>
  `\tstatus code: ${statusCode}, request id: 0f6c1d52-7b3e-4a89-9c41-5d2e8a7b6f10`;

const formatDenial = (action: string): string =>
  'User: arn:aws:sts::111111111111:assumed-role/cluster-autoscaler/1799427600000000000 ' +
  `is not authorized to perform: ${action} because no identity-based policy allows the ${action} action`;

const formatWebIdentityError = (cause: string, statusCode: number): string =>
  `WebIdentityErr: failed to retrieve credentials\ncaused by: ${cause}\n${formatStatusCode(statusCode)}`;

/** Errors of the AWS SDK for Go v1, each of several lines. */
export const AWS_ERRORS = {
  unavailable: `ServiceUnavailable: Service is unavailable. Please try again later.\n${formatStatusCode(503)}`,
  roleDenied: formatWebIdentityError('AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity', 403),
  providerDeleted: formatWebIdentityError(
    'InvalidIdentityToken: No OpenIDConnect provider found in your account for https://oidc.eks.example.invalid/id/1',
    400,
  ),
};

const formatCacheError = (awsError: string): string =>
  `E aws_manager.go:128] Failed to regenerate ASG cache: ${awsError}`;

export const formatStartErrorLines = (awsError: string): string[] => [
  formatCacheError(awsError),
  `F aws_cloud_provider.go:468] Failed to create AWS Manager: ${awsError}`,
];

export const formatRefreshErrorLines = (awsError: string): string[] => [
  'I auto_scaling_groups.go:428] Regenerating instance to ASG map for ASG names: []',
  'I auto_scaling_groups.go:435] Regenerating instance to ASG map for ASG tags: ' +
    'map[k8s.io/cluster-autoscaler/demo: k8s.io/cluster-autoscaler/enabled:]',
  formatCacheError(awsError),
  `E static_autoscaler.go:321] Failed to refresh cloud provider config: ${awsError}`,
];

export const NO_TEMPLATE_LINES = [
  'E aws_wrapper.go:737] Failed to query launch template batch: UnauthorizedOperation: ' +
    `You are not authorized to perform this operation. ${formatDenial('ec2:DescribeLaunchTemplateVersions')}`,
  formatStatusCode(403),
  'E mixed_nodeinfos_processor.go:144] Unable to build proper template node for batch: ' +
    'failed to obtain template NodeInfo from node group "batch": could not find instance type for batch',
  'E static_autoscaler.go:506] Failed to scale up: could not compute total resources: No node info for: batch',
];

export const GROUP_SIZE_ERROR_LINE =
  'E static_autoscaler.go:466] Failed to fix node group sizes: failed to decrease spot: ' +
  'attempt to delete existing nodes targetSize:3 delta:-1 existingNodes: 3';

const NODE_GROUP_DENIAL = `AccessDeniedException: ${formatDenial('eks:DescribeNodegroup')}`;
export const DENIED_NODE_GROUP_LINES = [
  'E managed_nodegroup_cache.go:136] Failed to query the managed nodegroup denied-eks for the cluster demo ' +
    `while looking for labels/taints/tags: ${NODE_GROUP_DENIAL}`,
  'E aws_manager.go:308] Failed to get labels from EKS DescribeNodegroup API for nodegroup denied-eks ' +
    `in cluster demo because ${NODE_GROUP_DENIAL}.`,
];

export const LEASE_TIMEOUT_LINE =
  'E leaderelection.go:448] error retrieving resource lock kube-system/cluster-autoscaler: Get ' +
  '"https://172.20.0.1:443/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler": ' +
  'context deadline exceeded';
export const LEASE_LOST_LINE = 'F main.go:400] lost master';

export const SIGTERM_LINES = [
  'I main.go:91] Received signal, attempting cleanup',
  'I main.go:93] Cleaned up, exiting...',
];

export const formatPanicLines = (method: string): string[] => [
  'panic: runtime error: invalid memory address or nil pointer dereference',
  '[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x2f1c4a7]',
  '',
  'goroutine 212 [running]:',
  `k8s.io/autoscaler/cluster-autoscaler/core.(*StaticAutoscaler).${method}(0xc000a1e000)`,
  '\t/src/cluster-autoscaler/core/static_autoscaler.go:512 +0x1a7',
];

/** pflag prints its error both before and after the usage text. */
export const formatUnknownFlagLines = (flag: string): string[] => [
  `unknown flag: ${flag}`,
  'Usage of ./cluster-autoscaler:',
  ...Array.from({ length: 30 }, (_, index) => `      --option-${index} string   The value of option ${index}`),
  `unknown flag: ${flag}`,
];
