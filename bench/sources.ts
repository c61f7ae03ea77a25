// Benchmarks `bump` and `check` as the number of files, the number of clusters and the size of one file grow.
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { buildAutoscalerObjects, buildUnrelatedDeployment } from '../sandbox/cluster/install.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';
import { formatManifests } from '../src/app/enrolment/manifests.ts';
import { buildCliProgram, createArray, formatCount, printMedians } from './measure.ts';
import { buildUnrelatedFiles, CLUSTER_FILE_BUILDERS, type Files, writeRepository } from './repositories.ts';

const OBJECT_FORMATTERS = {
  documents: formatManifests,
  'a YAML List': (items: object[]) => dump({ kind: 'List', items }, { noRefs: true, maxOutputLength: Infinity }),
  'a JSON List': (items: object[]) => JSON.stringify({ kind: 'List', items }),
};

async function measureRepository(
  sandbox: Sandbox,
  label: string,
  files: Files,
  declarationCount: number,
  runCount: number,
): Promise<void> {
  const root = label.replace(/\W+/g, '-');
  writeRepository(join(sandbox.directory, root), files);
  const expectedOutputs = {
    check: `^${declarationCount} results?: \\d+ (?:blocked|drifted)`,
    bump: `: ${declarationCount} drifted$`,
  };
  for (const [command, pattern] of Object.entries(expectedOutputs)) {
    const program = buildCliProgram(sandbox, [command, root, '--kubernetes-version', '1.35'], new RegExp(pattern, 'm'));
    await printMedians(`${command}, ${label}`, program, runCount);
  }
}

export async function benchmarkSources(): Promise<void> {
  await using sandbox = await startSandbox({ realTime: true });
  for (const fileCount of [100, 2000, 20_000]) {
    const files = [
      ...Object.values(CLUSTER_FILE_BUILDERS).flatMap((buildFiles) => buildFiles('prod')),
      ...buildUnrelatedFiles(fileCount),
    ];
    await measureRepository(
      sandbox,
      `${formatCount(fileCount)} files`,
      files,
      Object.keys(CLUSTER_FILE_BUILDERS).length,
      3,
    );
  }

  for (const [form, buildFiles] of Object.entries(CLUSTER_FILE_BUILDERS)) {
    for (const clusterCount of [100, 1000]) {
      const files = createArray(clusterCount, (index) => buildFiles(`c${index}`)).flat();
      await measureRepository(sandbox, `${formatCount(clusterCount)} clusters with ${form}`, files, clusterCount, 1);
    }
  }

  for (const [format, formatObjects] of Object.entries(OBJECT_FORMATTERS)) {
    for (const mebibytes of [2, 20]) {
      const objectCount = (mebibytes * 2 ** 20) / formatObjects([buildUnrelatedDeployment('app-1000')]).length;
      const objects = [
        ...createArray(objectCount, (index) => buildUnrelatedDeployment(`app-${index}`)),
        ...buildAutoscalerObjects({ image: 'v1.34.5' }),
      ];
      await measureRepository(
        sandbox,
        `${mebibytes} MiB as ${format}`,
        [['objects.yaml', formatObjects(objects)]],
        1,
        3,
      );
    }
  }
}
