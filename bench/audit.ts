// Benchmarks `audit` on clusters of increasing size. List pages are generated on demand with realistic object sizes.
import { buildNode, buildPod, UNSCHEDULABLE_STATUS } from '../sandbox/cluster/workloads.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { buildCliProgram, formatCount, printMedians } from './measure.ts';

const PODS_PER_NODE = 30;
// Two pods for each node.
const PENDING_POD_INTERVAL = 15;
const env = Array.from({ length: 40 }, (_, index) => ({ name: `SETTING_${index}`, value: 'x'.repeat(60) }));
const images = Array.from({ length: 50 }, (_, index) => ({
  names: [`registry.example.com/app-${index}@sha256:${'0'.repeat(64)}`],
  sizeBytes: 1e8,
}));

const OBJECT_BUILDERS = {
  'GET nodes': (index: number) => ({
    ...buildNode(`n${index}`, { creationTimestamp: '2020-01-01T00:00:00Z' }),
    status: { ...buildNode('').status, images },
  }),
  'GET pods': (index: number) => {
    const container = { env, resources: { requests: { cpu: '100m', memory: '1Gi' } } };
    const isPending = index % PENDING_POD_INTERVAL === 1;
    const spec = {
      container,
      priority: index === 0 ? -11 : 0,
      nodeSelector: isPending ? { pool: `pool-${index}` } : {},
    };
    return buildPod(`app-${Math.floor(index / 10)}`, spec, isPending ? UNSCHEDULABLE_STATUS : undefined, index);
  },
};

export async function benchmarkAudit(): Promise<void> {
  for (const nodeCount of [5, 500, 5000]) {
    await using sandbox = await startSandbox({ realTime: true });
    const instances = Array.from({ length: nodeCount - 1 }, (_, index) => `i-n${index}`);
    sandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' }).nodeGroups.push({ name: 'general', instances });
    sandbox.traffic.intercept(({ action, request: { url } }, proceed) => {
      if ((action !== 'GET nodes' && action !== 'GET pods') || url.pathname.includes('/namespaces/')) return proceed();
      const totalCount = action === 'GET nodes' ? nodeCount : nodeCount * PODS_PER_NODE;
      const start = Number(url.searchParams.get('continue'));
      const end = Math.min(totalCount, start + Number(url.searchParams.get('limit')));
      const items = Array.from({ length: end - start }, (_, index) => OBJECT_BUILDERS[action](start + index));
      return { status: 200, body: { metadata: { continue: end < totalCount ? String(end) : undefined }, items } };
    });
    const label = `audit, ${formatCount(nodeCount)} nodes and ${formatCount(nodeCount * PODS_PER_NODE)} pods`;
    const program = buildCliProgram(sandbox, ['audit', 'prod'], /pending-pods[^]*findings: \d+ warning, \d info/);
    await printMedians(label, program, nodeCount === 5 ? 5 : 1);
  }
}
