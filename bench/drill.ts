// Benchmarks `drill` on a real control plane with a simulated autoscaler, whose delays make up most of the time.
import { addRealCluster } from '../sandbox/real/cluster.ts';
import { startControlPlane } from '../sandbox/real/kubernetes.ts';
import { NODE_GROUP_LABEL } from '../sandbox/real/nodes.ts';
import { SCALER_FLAGS, startScaler } from '../sandbox/real/scaler.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { buildCliProgram, createArray, printMedians } from './measure.ts';

export async function benchmarkDrill(): Promise<void> {
  for (const nodeCount of [10, 100]) {
    await using controlPlane = await startControlPlane('1.34', { withScheduler: true });
    await using sandbox = await startSandbox({ realTime: true });
    // No node satisfies this request, so the autoscaler's own pod affects no scale-down.
    const container = { resources: { requests: { cpu: '100' } } };
    const autoscaler = { image: 'v1.34.3', flags: SCALER_FLAGS, container };
    const cluster = await addRealCluster(sandbox, controlPlane, { version: '1.34', autoscaler });
    await cluster.stopAutoscaler();
    await using _ = await startScaler(
      cluster.admin,
      createArray(nodeCount, (index) => ({ [NODE_GROUP_LABEL]: `group-${index}` })),
    );
    const args = ['drill', 'prod', '--yes', '--node-group', 'group-0'];
    await printMedians(`drill, ${nodeCount} nodes`, buildCliProgram(sandbox, args, /2 of 2 steps passed/), 1);
  }
}
