import { resolveImage } from '../../app/reconcile/resolve.ts';
import { getSettings } from '../../config/fleet.ts';
import { formatImage } from '../../domain/model/image.ts';
import { applyIgnoredFindings } from '../../domain/model/outcome.ts';
import { formatMinor } from '../../domain/model/version.ts';
import { findOverrideBlocker } from '../../domain/releases/image-policy.ts';
import { UPSTREAM_REPOSITORY, getDesiredRepository } from '../../domain/releases/selection.ts';
import { InputError } from '../../util/errors.ts';
import { createCallerCatalogs } from '../../wiring/registries.ts';
import { formatFinding } from '../findings.ts';
import { type CommonOptions, loadCliConfig, createLog, parseVersionOption } from '../options.ts';
import { printLines, printJson, printStderr } from '../terminal.ts';

interface ResolveOptions extends CommonOptions {
  kubernetesVersion: string;
  registry?: string;
  tag?: string;
}

export async function runResolveCommand(options: ResolveOptions): Promise<number> {
  const minor = parseVersionOption(options.kubernetesVersion);
  const config = loadCliConfig(options);
  const settings = getSettings(config);
  const ports = { getCatalog: createCallerCatalogs(config), log: createLog(options) };

  const { target, findings } = await resolveImage(ports, {
    minor,
    settings,
    running: { repository: UPSTREAM_REPOSITORY },
  });
  // With --verbose, standard error is a JSON log, which has the cause.
  if (findings.length > 0 && !options.verbose)
    printStderr(...applyIgnoredFindings(settings, findings).flatMap((finding) => formatFinding(finding)));
  if (!target) {
    const repository = getDesiredRepository(settings, UPSTREAM_REPOSITORY);
    throw new InputError(
      `No image for Kubernetes ${formatMinor(minor)} was found in ${repository}. --verbose lists the rejected tags.`,
    );
  }
  const blocker = findOverrideBlocker(target, minor);
  if (blocker) {
    printStderr(`error: ${blocker.message}`);
    return 2;
  }

  const image = formatImage({ repository: target.repository, tag: target.tag });
  if (options.json) printJson({ image });
  else printLines([image]);
  return 0;
}
