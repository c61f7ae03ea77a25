import { expect } from 'vitest';
import { NODE_GROUP_LABEL, listItems } from '../../sandbox/real/nodes.ts';
import { waitUntil } from '../../sandbox/real/processes.ts';
import { SCALER_FLAGS, startScaler } from '../../sandbox/real/scaler.ts';
import { useControlPlane } from './real.ts';

const DRILL_OBJECT_PATHS = ['/api/v1/namespaces', '/api/v1/pods', '/apis/scheduling.k8s.io/v1/priorityclasses'];

const isDrillObject = ({ metadata }) =>
  /^eks-autoscaler-sync-drill-[\da-f]{8}/.test(metadata.namespace ?? metadata.name) && !metadata.deletionTimestamp;
const getName = ({ metadata }) => metadata.name;

/** Starts a real control plane with a scheduler. Returns a function that adds a cluster with a simulated autoscaler. */
export function useScalingCluster() {
  const { addCluster } = useControlPlane({ withScheduler: true });

  return async (sandbox, { faults = [], flags = [], groups = [{ [NODE_GROUP_LABEL]: 'general' }] } = {}) => {
    await using stack = new AsyncDisposableStack();
    // No node satisfies this request, so the autoscaler's own pod affects no scale-down.
    const container = { resources: { requests: { cpu: '100' } } };
    const autoscaler = { image: 'v1.34.3', flags: [...SCALER_FLAGS, ...flags], container };
    const cluster = stack.use(await addCluster(sandbox, { version: '1.34', autoscaler }));
    await cluster.stopAutoscaler();
    const scaler = stack.use(await startScaler(cluster.admin, groups, new Set(faults)));

    const listClusterItems = (path) => listItems(cluster.admin, path);
    const listDrillObjects = async (path) => (await listClusterItems(path)).filter(isDrillObject);
    // A drill can retain its workspace, which the next test would find.
    stack.defer(async () => {
      for (const path of DRILL_OBJECT_PATHS.filter((candidate) => !candidate.endsWith('/pods')))
        for (const object of await listDrillObjects(path)) await cluster.admin('DELETE', `${path}/${getName(object)}`);
    });

    const authenticate = cluster.authenticate.bind(cluster);
    const expiredTokens = new Set();
    let lastToken;
    cluster.authenticate = (token) => (expiredTokens.has(token) ? undefined : authenticate((lastToken = token)));

    const resources = stack.move();
    return {
      admin: cluster.admin,
      apply: cluster.apply,
      nodeGroups: cluster.nodeGroups,
      faults: scaler.faults,
      beforeStart: scaler.beforeStart,
      listItems: listClusterItems,
      expireLastToken: () => expiredTokens.add(lastToken),
      runDrill: (...args) => sandbox.runCli(['drill', 'prod', '--yes', '--json', ...args]),
      listNodeNames: async () => (await listClusterItems('/api/v1/nodes')).map(getName),
      listDrillPodNames: async () => (await listDrillObjects('/api/v1/pods')).map(getName),
      listDrillObjectNames: async () =>
        (await Promise.all(DRILL_OBJECT_PATHS.map(listDrillObjects))).flat().map(getName),

      waitForDrillPod: (name, predicate = () => true) =>
        waitUntil(async () => {
          const pods = await listDrillObjects('/api/v1/pods');
          const matchingPod = pods.find((pod) => getName(pod) === name && predicate(pod));
          expect(matchingPod).toBeDefined();
          return matchingPod;
        }),

      [Symbol.asyncDispose]: () => resources.disposeAsync(),
    };
  };
}

/** With these cluster options, a drill remains in step 1. */
export const PENDING_SCALE_UP = { faults: ['never-scales-up'], flags: ['--new-pod-scale-up-delay=1h'] };

const STEP_RESULT_PATTERN = /^[\w -]+: (passed|failed|inconclusive)\./;

/** Returns the exit code, followed by the result of each step. */
export const getResults = ({ code, json }) => [
  code,
  ...json().flatMap(({ message }) => STEP_RESULT_PATTERN.exec(message)?.[1] ?? []),
];

export const getLastStepMessage = ({ json }) =>
  json().findLast(({ message }) => STEP_RESULT_PATTERN.test(message)).message;

/** Returns the findings about side effects and the cleanup. */
export const getNonStepFindings = ({ json }) => json().filter(({ message }) => !STEP_RESULT_PATTERN.test(message));

export const repeatPassed = (stepCount) => Array(stepCount).fill('passed');

/** The autoscaler may evict this pod, as it may evict a pod that has a controller. */
export const buildUserPod = (name, cpu, spec) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace: 'default', name, annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' } },
  spec: { containers: [{ name: 'app', image: 'app', resources: { requests: { cpu } } }], ...spec },
});
