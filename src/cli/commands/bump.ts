import { openDirectory } from '../../adapters/files/directory.ts';
import { writeFiles } from '../../adapters/files/write-files.ts';
import { planBump } from '../../app/bump/bump.ts';
import type { SourceRequest } from '../../app/check/select-image.ts';
import { getSettings } from '../../config/fleet.ts';
import { createCondition, getExitCode, sortByStatus } from '../../domain/model/outcome.ts';
import { applyClusterTags } from '../../domain/model/settings.ts';
import { formatDiff } from '../../sources/edit/diff.ts';
import { formatPullRequestBody } from '../../sources/edit/markdown.ts';
import type { SourceOutcome } from '../../sources/model/source-outcome.ts';
import { readSources } from '../../sources/reader.ts';
import { InputError } from '../../util/errors.ts';
import { createCallerCatalogs } from '../../wiring/registries.ts';
import { type CommonOptions, createLog, loadCliConfig, parseImageOptions, parseVersionOption } from '../options.ts';
import { formatOutcomes } from '../report.ts';
import { addNoAutoscalerOutcome, SOURCE_REPORT_OPTIONS } from '../sources.ts';
import { printJson, printLines, printStderr } from '../terminal.ts';

interface BumpOptions extends CommonOptions {
  kubernetesVersion?: string;
  cluster?: string;
  registry?: string;
  tag?: string;
  write?: boolean;
  format?: 'diff' | 'markdown';
}

export async function runBumpCommand(path: string, options: BumpOptions): Promise<number> {
  if (path === '-') throw new InputError('bump needs a file or a directory, not standard input.');
  const { request, clusterNames } = await resolveRequest(options);
  const directory = await openDirectory([path]);
  const plan = await planBump(request, await readSources(directory, request), clusterNames);
  if (options.write) writeFiles(directory.root, plan.changes);
  const outcomes = addNoAutoscalerOutcome(
    options.write ? plan.outcomes.map(markAsWritten) : plan.outcomes,
    request.minor,
  );

  if (options.json) printJson(sortByStatus(outcomes));
  else {
    // Standard output holds only the diff or the body, so that it can be piped.
    if (options.format === 'markdown') printLines([formatPullRequestBody(outcomes)]);
    else process.stdout.write(formatDiff(plan.changes));
    const advice = { plan: 'Add --write to make the edits.' };
    if (!options.verbose)
      printStderr(
        ...(process.stdout.isTTY && plan.changes.length > 0 ? [''] : []),
        ...formatOutcomes(outcomes, { ...SOURCE_REPORT_OPTIONS, advice }),
      );
  }
  return getExitCode(outcomes);
}

const markAsWritten = (outcome: SourceOutcome): SourceOutcome =>
  outcome.edits && outcome.status === 'drifted'
    ? {
        ...outcome,
        ...createCondition('updated', 'source-edited', 'The source was edited.'),
        image: outcome.desiredImage,
        previousImage: outcome.image,
      }
    : outcome;

async function resolveRequest(options: BumpOptions): Promise<{ request: SourceRequest; clusterNames?: string[] }> {
  const { kubernetesVersion, cluster: selector } = options;
  if (kubernetesVersion !== undefined) {
    const config = loadCliConfig(options);
    const ports = { getCatalog: createCallerCatalogs(config), log: createLog(options) };
    return { request: { ports, minor: parseVersionOption(kubernetesVersion), settings: getSettings(config) } };
  }
  if (selector === undefined) throw new InputError('Pass --kubernetes-version or --cluster.');

  const { openCluster } = await import('../cluster.ts');
  using opened = await openCluster(selector, options, { assumesRole: true });
  const { ports, cluster, settings } = opened;
  const tagResult = applyClusterTags({ ...settings, ...parseImageOptions(options) }, cluster.tags);
  if (tagResult.kind === 'invalid') throw new InputError(tagResult.message);
  return {
    request: { ports, minor: cluster.minor, settings: tagResult.settings, scope: cluster },
    clusterNames: [cluster.name],
  };
}
