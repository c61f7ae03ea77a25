// Usage: npm run bench [-- BENCHMARK...]
import '../sandbox/loopback-only.ts';
import { availableParallelism, cpus } from 'node:os';
import { clockOffsetMs } from '../sandbox/clock.ts';
import { benchmarkAudit } from './audit.ts';
import { benchmarkCommands } from './commands.ts';
import { benchmarkCost } from './cost.ts';
import { benchmarkDrill } from './drill.ts';
import { benchmarkFleet } from './fleet.ts';
import { benchmarkHandlers } from './handlers.ts';
import { benchmarkLatency } from './latency.ts';
import { benchmarkPlan } from './plan.ts';
import { benchmarkPullRequests } from './pull-requests.ts';
import { benchmarkRenovate } from './renovate.ts';
import { benchmarkSources } from './sources.ts';

const BENCHMARKS: Record<string, () => Promise<void>> = {
  plan: benchmarkPlan,
  commands: benchmarkCommands,
  sources: benchmarkSources,
  renovate: benchmarkRenovate,
  'pull-requests': benchmarkPullRequests,
  audit: benchmarkAudit,
  drill: benchmarkDrill,
  handlers: benchmarkHandlers,
  latency: benchmarkLatency,
  cost: benchmarkCost,
  fleet: benchmarkFleet,
};

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
const requestedNames = process.argv.slice(2);
for (const name of requestedNames.length > 0 ? requestedNames : Object.keys(BENCHMARKS)) {
  const runBenchmark = BENCHMARKS[name];
  if (!runBenchmark)
    throw new Error(`Unknown benchmark "${name}". Expected one of: ${Object.keys(BENCHMARKS).join(', ')}.`);
  console.log(`\n${name}`);
  await runBenchmark();
  // A section may skip idle time, and a measured process, which has the real time, would sign expired tokens.
  clockOffsetMs[0] = 0;
}
