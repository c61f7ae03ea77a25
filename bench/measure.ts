import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { CLI_PATH } from '../sandbox/cli.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';

export interface Program {
  command: string[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** The pattern that the output must match for the measurement to count. */
  expectedOutput: RegExp;
}

/** The CPU time and the memory are known only for a Node.js process. */
export type Measurement = Record<'milliseconds' | 'cpuMs' | 'peakMebibytes', number>;

// Also the CLI's home directory, so that its code cache outlasts a sandbox.
const CACHE_DIRECTORY = join(import.meta.dirname, '../node_modules/.cache/bench');
// Compiled, because type stripping would add to every measurement.
const PROBE_PATH = join(CACHE_DIRECTORY, 'probe.cjs');
await build({
  entryPoints: [join(import.meta.dirname, 'probe.ts')],
  outfile: PROBE_PATH,
  bundle: true,
  platform: 'node',
});

export const PROBE_ARGUMENTS = ['--require', PROBE_PATH];

export const buildCliProgram = (
  sandbox: Sandbox,
  args: string[],
  expectedOutput: RegExp,
  env: NodeJS.ProcessEnv = {},
): Program => ({
  command: [process.execPath, ...PROBE_ARGUMENTS, CLI_PATH, ...args],
  cwd: sandbox.directory,
  env: { ...sandbox.buildAwsEnvironment('admin'), HOME: CACHE_DIRECTORY, ...env },
  expectedOutput,
});

export async function measureOnce({
  command: [program = '', ...args],
  env,
  cwd,
  expectedOutput,
}: Program): Promise<Measurement> {
  const start = performance.now();
  const child = spawn(program, args, { env, cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  const milliseconds = performance.now() - start;
  if (!expectedOutput.test(stdout + stderr))
    throw new Error(`${args.join(' ')} printed:\n${stdout.slice(-2000)}${stderr.slice(-2000)}`);
  return { milliseconds, ...JSON.parse(/^usage (.*)$/m.exec(stderr)?.[1] ?? '{}') };
}

const computeMedian = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

/** Returns each program's medians under its key. Runs are interleaved to spread noise, and follow one warm-up run. */
export async function measureMedians<Key extends string>(
  runCount: number,
  programs: Record<Key, Program>,
): Promise<(key: Key) => Measurement> {
  const samplesByKey = new Map<string, Measurement[]>();
  for (let run = 0; run <= runCount; run++) {
    for (const [key, program] of Object.entries<Program>(programs))
      samplesByKey.getOrInsert(key, []).push(await measureOnce(program));
  }
  return (key) => {
    const samples = samplesByKey.get(key)?.slice(1) ?? [];
    return {
      milliseconds: computeMedian(samples.map(({ milliseconds }) => milliseconds)),
      cpuMs: computeMedian(samples.map(({ cpuMs }) => cpuMs)),
      peakMebibytes: computeMedian(samples.map(({ peakMebibytes }) => peakMebibytes)),
    };
  };
}

/** A single run has no warm-up, and is for a large input that follows a small one. */
export async function printMedians(label: string, program: Program, runCount = 5): Promise<void> {
  const measurement =
    runCount === 1 ? await measureOnce(program) : (await measureMedians(runCount, { program }))('program');
  printResult(label, formatMeasurement(measurement));
}

export const formatMeasurement = ({ milliseconds, cpuMs, peakMebibytes }: Measurement): string =>
  `${formatMilliseconds(milliseconds)}, ${formatMilliseconds(cpuMs)} of CPU, ${peakMebibytes} MiB`;

export const formatCount = (count: number): string => count.toLocaleString('en');

export const formatMilliseconds = (milliseconds = Number.NaN): string =>
  `${milliseconds.toLocaleString('en', { maximumFractionDigits: milliseconds < 20 ? 1 : 0 })} ms`;

export const formatRatio = (larger = Number.NaN, smaller = Number.NaN): string => `${(larger / smaller).toFixed(1)}x`;

export const printResult = (label: string, value: string): void => console.log(`  ${label.padEnd(60)} ${value}`);

export const createArray = <Item>(length: number, createItem: (index: number) => Item): Item[] =>
  Array.from({ length }, (_, index) => createItem(index));

export const ACCOUNTS = ['1', '2', '3', '4', '5'].map((digit) => digit.repeat(12));
export const REGIONS = ['eu-west-1', 'us-east-1'];

/** Returns `clusterCount` cluster ids, distributed evenly over ACCOUNTS and REGIONS. */
export const buildFleet = (clusterCount: number) =>
  ACCOUNTS.flatMap((account) =>
    REGIONS.flatMap((region) => createArray(clusterCount / 10, (index) => ({ account, region, name: `c${index}` }))),
  );

/** Delays each call to an emulator by 30 ms. */
export const addLatency = ({ traffic }: Sandbox) => traffic.intercept((_, proceed) => sleep(30).then(proceed));
