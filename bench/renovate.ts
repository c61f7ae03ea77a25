// Benchmarks `bump` against Renovate's extraction of dependencies, which makes no lookup and no edit.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { getNpmProgramPath, getToolPath } from '../sandbox/real/tools.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import {
  buildCliProgram,
  formatMeasurement,
  formatRatio,
  measureMedians,
  printResult,
  PROBE_ARGUMENTS,
} from './measure.ts';
import { buildUnrelatedFiles, CLUSTER_FILE_BUILDERS, writeRepository } from './repositories.ts';

export async function benchmarkRenovate(): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  for (const form of ['Flux and Kustomize', 'Terraform'] as const) {
    const root = join(sandbox.directory, form);
    writeRepository(root, [...CLUSTER_FILE_BUILDERS[form]('prod'), ...buildUnrelatedFiles(100)]);
    rmSync(join(root, '.git'), { recursive: true });
    execFileSync('sh', ['-ec', 'git init --quiet; git add --all'], { cwd: root });

    const getMedians = await measureMedians(7, {
      bump: buildCliProgram(sandbox, ['bump', root, '--kubernetes-version', '1.35'], /^\+.*9\.54\.0/m),
      renovate: {
        // Renovate 44 requires Node.js 24.
        command: [
          getToolPath('node-24', 'node'),
          ...PROBE_ARGUMENTS,
          getNpmProgramPath('renovate', '44'),
          '--platform=local',
          '--dry-run=extract',
        ],
        cwd: root,
        env: {
          PATH: process.env.PATH,
          HOME: sandbox.directory,
          RENOVATE_BASE_DIR: join(sandbox.directory, 'renovate'),
          RENOVATE_ONBOARDING: 'false',
          RENOVATE_REQUIRE_CONFIG: 'optional',
          // By default, Renovate reads no HelmRelease outside flux-system.
          RENOVATE_CONFIG: JSON.stringify({ flux: { managerFilePatterns: ['flux/**/*.yaml'] } }),
        },
        expectedOutput: /"depName": "cluster-autoscaler"/,
      },
    });
    const [bump, renovate] = [getMedians('bump'), getMedians('renovate')];
    printResult(`Renovate, 100 files with ${form}`, formatMeasurement(renovate));
    printResult(`bump, 100 files with ${form}`, formatMeasurement(bump));
    printResult(
      "  Renovate's time, CPU time and memory, relative to that",
      (['milliseconds', 'cpuMs', 'peakMebibytes'] as const)
        .map((key) => formatRatio(renovate[key], bump[key]))
        .join(', '),
    );
  }
}
