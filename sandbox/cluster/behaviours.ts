/** The simulated runtime behaviour of an image. */
export type Behaviour =
  | 'works'
  /** Initializes for 36 scan intervals, then works. */
  | 'starts-slowly'
  /** Stops looping and logs a denied list call. From the start of a container, it stays at Initializing. */
  | 'hangs'
  /** As 'hangs', with no error in the log. */
  | 'hangs-silently'
  /** As 'hangs', before it writes any status. */
  | 'hangs-without-status'
  /** Stops after 12 loops, with no error in the log. */
  | 'hangs-late'
  | 'loops-once'
  /** Is Ready, and never acquires the lease. */
  | 'never-leads'
  | 'finds-no-node-groups'
  /** Lists only the first node group. */
  | 'loses-most-node-groups'
  | 'reports-unhealthy-cluster'
  | 'restarts-once'
  /** Exits after it has acquired the lease, before its first loop. */
  | 'crashes'
  /** Panics after 12 loops of each container run. */
  | 'crashes-late'
  | 'cannot-start'
  | 'unpullable'
  | 'unschedulable';

export interface Exit {
  exitCode: number;
  logLines: string[];
}

/** How a behaviour differs from 'works' while its container holds the lease. Times are in scan intervals. */
interface LeaderProfile {
  firstLoopAfter?: number;
  /** The time of the last loop. 0 also stops a container that was looping when its behaviour changed. */
  lastLoopAfter?: number;
  logLines?: string[];
  exit?: Exit & { after: number };
}

const DENIED_LIST_LINE =
  'E0104 10:00:01.000000 1 reflector.go:205] "Failed to watch" err="failed to list *v1.ResourceSlice: ' +
  'resourceslices.resource.k8s.io is forbidden: User \\"system:serviceaccount:kube-system:cluster-autoscaler\\" ' +
  'cannot list resource \\"resourceslices\\" in API group \\"resource.k8s.io\\" at the cluster scope"';

const FATAL_LINE = 'F0104 10:00:01.000000 1 aws_cloud_provider.go:460] Failed to create AWS Manager: AccessDenied';

const PANIC_LINES = [
  'panic: runtime error: invalid memory address or nil pointer dereference',
  '[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x2f1c4a7]',
  '',
  'goroutine 212 [running]:',
  'k8s.io/autoscaler/cluster-autoscaler/core.(*StaticAutoscaler).RunOnce(0xc000a1e000)',
  '\t/src/cluster-autoscaler/core/static_autoscaler.go:512 +0x1a7',
];

/** The exit of a leader that could not renew its lease, as when the control plane is replaced. */
export const LEASE_LOST_EXIT: Exit = {
  exitCode: 255,
  logLines: ['F0104 10:00:01.000000 1 main.go:400] lost master'],
};

export const LEADER_PROFILES: Partial<Record<Behaviour, LeaderProfile>> = {
  'starts-slowly': { firstLoopAfter: 36 },
  hangs: { lastLoopAfter: 0, logLines: [DENIED_LIST_LINE] },
  'hangs-silently': { lastLoopAfter: 0 },
  'hangs-without-status': { lastLoopAfter: 0, logLines: [DENIED_LIST_LINE] },
  'hangs-late': { lastLoopAfter: 12 },
  'loops-once': { lastLoopAfter: 1 },
  'restarts-once': { exit: { after: 0.3, exitCode: 1, logLines: [] } },
  crashes: { lastLoopAfter: 0, exit: { after: 0.3, exitCode: 255, logLines: [FATAL_LINE] } },
  'crashes-late': { exit: { after: 12.3, exitCode: 2, logLines: PANIC_LINES } },
};
