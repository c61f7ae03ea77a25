// Builders of domain values for the table tests. Each default is that of a healthy rollout.
import { buildAutoscalerDeployment } from '../../sandbox/cluster/install.ts';
import { deploymentSchema, findAutoscalers } from '../../src/adapters/kubernetes/deployment.ts';
import { hashFlags } from '../../src/domain/autoscaler/command-line.ts';

export const NOW = Date.parse('2027-01-04T12:00:00Z');
export const REPOSITORY = 'registry.k8s.io/autoscaling/cluster-autoscaler';
export const [OLD_IMAGE, NEW_IMAGE] = [`${REPOSITORY}:v1.33.4`, `${REPOSITORY}:v1.34.5`];

export const getTimeAgo = (seconds) => NOW - seconds * 1000;

export function buildAutoscaler({ install, ...overrides } = {}) {
  const [autoscaler] = findAutoscalers(
    deploymentSchema.parse(buildAutoscalerDeployment({ image: NEW_IMAGE, ...install })),
  );
  return { ...autoscaler, rolloutComplete: true, availableReplicas: 1, generation: 5, ...overrides };
}

export const buildPod = ({ ageSeconds = 60, name = 'new', ...overrides } = {}) => ({
  name,
  hostname: name,
  image: NEW_IMAGE,
  onHostNetwork: false,
  createdAt: getTimeAgo(ageSeconds),
  startedAt: getTimeAgo(ageSeconds),
  phase: 'ready',
  restartCount: 0,
  environment: { names: [], hasEnvFrom: false },
  ...overrides,
});

export const buildLease = ({ ageSeconds = 40, ...overrides } = {}) => ({
  holder: 'new',
  acquiredAt: getTimeAgo(ageSeconds),
  renewedAt: NOW,
  ...overrides,
});

export const buildStatus = ({ ageSeconds = 1, ...overrides } = {}) => ({
  phase: 'running',
  probedAt: getTimeAgo(ageSeconds),
  writtenAt: getTimeAgo(ageSeconds),
  healthChangedAt: 0,
  isClusterUnhealthy: false,
  nodeGroups: ['general', 'spot'],
  emptyGroups: [],
  backoffs: [],
  ...overrides,
});

export const buildInitializingStatus = (ageSeconds) =>
  buildStatus({ ageSeconds, phase: 'initializing', probedAt: undefined, nodeGroups: [] });

export const buildFailure = (overrides = {}) => ({
  image: NEW_IMAGE,
  reason: 'crash-loop',
  message: 'It crashed.',
  failedAt: NOW,
  wasOverride: false,
  hold: 'quarantine',
  ...overrides,
});

export const buildAnalysis = (overrides = {}) => ({
  earliestDeadlineAt: 0,
  baselineRestartCount: 0,
  extensionCount: 0,
  ...overrides,
});

export const buildRollout = ({ ageSeconds = 60, ...overrides } = {}) => ({
  phase: 'verifying',
  image: NEW_IMAGE,
  previousImage: OLD_IMAGE,
  startedAt: getTimeAgo(ageSeconds),
  updatedAt: getTimeAgo(ageSeconds),
  minor: 34,
  isOverride: false,
  imageKey: 'v1.34.5',
  flagsHash: hashFlags(buildAutoscaler().flags),
  expectsStatus: true,
  previous: { wasHealthy: true, wasRestorable: true, wasManaged: false, nodeGroupCount: 2 },
  failures: [],
  ...overrides,
});

const NO_TEMPLATE =
  'E0104 10:00:01.000000 1 static_autoscaler.go:530] Failed to scale up: could not compute total resources: No node info for: spot';
const LOOP_START = 'I0104 10:00:01.000000 1 static_autoscaler.go:270] Starting main loop';

export const LOGS = {
  oneFailedLoop: NO_TEMPLATE,
  twoFailedLoops: `${NO_TEMPLATE}\n${NO_TEMPLATE}`,
  recoveredLoops: [LOOP_START, NO_TEMPLATE, LOOP_START, NO_TEMPLATE, LOOP_START, LOOP_START].join('\n'),
  failedRefresh:
    'E0104 10:00:01.000000 1 static_autoscaler.go:330] Failed to refresh cloud provider config: WebIdentityErr',
  skippedGroup:
    'E0104 10:00:01.000000 1 mixed_nodeinfos_processor.go:160] Unable to build proper template node for spot',
  clean: 'I0104 10:00:01.000000 1 main.go:1] Initializing resource informers, blocking until caches are synced',
  deniedList: 'E0104 10:00:01.000000 1 reflector.go:205] failed to list *v1.CSIDriver: csidrivers is forbidden',
  deniedWatch:
    'E0104 10:00:01.000000 1 reflector.go:205] Failed to watch: csidrivers is forbidden: cannot watch resource',
  unservedApi:
    'E0104 10:00:01.000000 1 reflector.go:205] failed to list *v1.ResourceSlice: the server could not find the requested resource',
  awsDenial: 'F0104 10:00:01.000000 1 aws_cloud_provider.go:460] Failed to create AWS Manager: AccessDenied',
  lostLease: 'F0104 10:00:01.000000 1 main.go:400] lost master',
  panic: 'panic: runtime error: invalid memory address or nil pointer dereference',
};
