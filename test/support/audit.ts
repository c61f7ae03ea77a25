// Scenarios for the audit, and its table tests.
import { dump, FAILSAFE_SCHEMA, load } from 'js-yaml';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { buildPod, UNSCHEDULABLE_STATUS } from '../../sandbox/cluster/workloads.ts';
import { createIdentity } from '../../src/adapters/aws/identity.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { createAuditor } from '../../src/wiring/audit.ts';
import { createClusterPorts } from '../../src/wiring/clusters.ts';
import { test } from './sandbox.ts';

export const TEMPLATE_PREFIX = 'k8s.io/cluster-autoscaler/node-template';
export const STORAGE_KEY = `${TEMPLATE_PREFIX}/resources/ephemeral-storage`;
export const SHORT_STORAGE_KEY = 'k8s.io/cluster-autoscaler/resources/ephemeral-storage';
export const ENABLED_KEY = 'k8s.io/cluster-autoscaler-enabled';
export const CONTEXT_FLAG = '--context arn:aws:eks:eu-west-1:111111111111:cluster/prod';
export const DISABLED = { [ENABLED_KEY]: 'false' };
export const PAUSE_CONTAINER = { image: 'registry.k8s.io/pause:3.10' };

export const buildSpotScenario = (tags, managed, overrides) => ({
  groups: [{ name: 'spot', tags, managed }],
  ...overrides,
});

export const buildPendingPod = ({ requests, ...spec } = {}, workload = 'job') =>
  buildPod(workload, { container: { resources: { requests } }, ...spec }, UNSCHEDULABLE_STATUS);

/** Puts the group `general` into backoff. */
export const buildBackoffResponses = (errorMessage) => ({
  'GET configmaps'(configMap) {
    const status = configMap.data && load(configMap.data.status, { schema: FAILSAFE_SCHEMA });
    if (!status?.nodeGroups) return configMap;
    status.nodeGroups[0].scaleUp = { status: 'Backoff', backoffInfo: { errorMessage } };
    return { ...configMap, data: { status: dump(status) } };
  },
});

export const buildContainerResponses = (containerStatus) => ({
  'GET pods': (list) => ({
    items: list.items.map((pod) => ({
      ...pod,
      status: {
        ...pod.status,
        containerStatuses: pod.status.containerStatuses?.map((status) => ({ ...status, ...containerStatus })),
      },
    })),
  }),
});

/** The simulated autoscaler's status names the groups `general` and `spot`. `responses` rewrite the bodies of actions. */
export async function addAuditedCluster(
  sandbox,
  {
    tag = 'v1.35.2',
    version = tag.slice(1, 5),
    install,
    groups = [{ name: 'general', instances: ['i-a'] }],
    objects = [],
    responses = {},
    ...options
  } = {},
) {
  const cluster = sandbox.addCluster({ version, autoscaler: { image: tag, ...install }, ...options });
  cluster.nodeGroups.push(...groups);
  await cluster.apply(objects);
  advanceClock(HOUR_MS);
  sandbox.traffic.intercept(async ({ action }, proceed) => {
    const response = await proceed();
    return responses[action] ? { status: 200, body: responses[action](response.body) } : response;
  });
  return cluster;
}

/** Audits `scenario` through the real adapters, in this process. */
async function runAudit(sandbox, scenario) {
  const clusterId = await addAuditedCluster(sandbox, scenario);
  for (const [name, value] of Object.entries(sandbox.buildAwsEnvironment('admin'))) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const identity = createIdentity(clusterId.region);
  const ports = createClusterPorts({}, identity, () => {}, { git: {}, registries: {} });
  using kubernetes = ports.connectKubernetes(await ports.eks.describeCluster(clusterId));
  const [autoscaler] = await kubernetes.listAutoscalers();
  return await createAuditor(ports, identity)(clusterId, autoscaler);
}

/** A positive case is `[title, scenario, 'severity code, ...', ...substrings of the messages or the fixes]`. */
export function defineRuleTests(name, positiveCases, negativeCases) {
  describe(`${name}`, () => {
    test.for(positiveCases)('reports %s', async ([, scenario, code, ...substrings], { sandbox }) => {
      const findings = await runAudit(sandbox, scenario);
      const text = findings.flatMap(({ message, fix }) => [message, fix]).join('\n');
      expect(findings.map((finding) => `${finding.severity} ${finding.code}`).join(', '), text).toBe(code);
      for (const substring of substrings) expect(text).toContain(substring);
    });
    test.for(negativeCases)('reports nothing for %s', async ([, scenario], { sandbox }) => {
      expect(await runAudit(sandbox, scenario)).toEqual([]);
    });
  });
}
