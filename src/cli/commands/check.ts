import { openDirectory } from '../../adapters/files/directory.ts';
import { evaluateDeclaration } from '../../app/check/check.ts';
import { getSettings } from '../../config/fleet.ts';
import { selectDeclarations } from '../../sources/edit/select-declarations.ts';
import { buildSourceOutcome } from '../../sources/model/source-outcome.ts';
import { readSources } from '../../sources/reader.ts';
import { createCallerCatalogs } from '../../wiring/registries.ts';
import { type CommonOptions, createLog, loadCliConfig, parseVersionOption } from '../options.ts';
import { printOutcomes } from '../report.ts';
import { addNoAutoscalerOutcome, SOURCE_REPORT_OPTIONS } from '../sources.ts';

interface CheckOptions extends CommonOptions {
  kubernetesVersion: string;
  registry?: string;
  tag?: string;
  namespace?: string;
}

const BUMP_ADVICE = "`eks-autoscaler-sync bump` makes these changes, in the source's own language.";

export async function runCheckCommand(files: string[], options: CheckOptions): Promise<number> {
  const minor = parseVersionOption(options.kubernetesVersion);
  const config = loadCliConfig(options);
  const sources = await readSources(await openDirectory(files), { minor, namespace: options.namespace });
  const request = {
    ports: { getCatalog: createCallerCatalogs(config), log: createLog(options) },
    minor,
    settings: getSettings(config),
  };
  const outcomes = await Promise.all(
    selectDeclarations(sources).selected.map(async ({ unit, declaration }) =>
      buildSourceOutcome(declaration, unit.path, minor, await evaluateDeclaration(request, declaration)),
    ),
  );
  return printOutcomes(addNoAutoscalerOutcome(outcomes, minor), options, {
    ...SOURCE_REPORT_OPTIONS,
    advice: {
      plan: 'Set the new image in the source. `eks-autoscaler-sync bump` makes the edit.',
      'missing-rbac': BUMP_ADVICE,
      'removed-flag': BUMP_ADVICE,
      'too-new': 'Pin the image tag to a release of that version. `eks-autoscaler-sync bump` makes the edit.',
      'api-error': 'Restore access to the registry, or pass --tag to check one release without it.',
    },
  });
}
