import { configureProxy, trustCertificates } from '../adapters/http/network.ts';
import type { Log } from '../app/reconcile/ports.ts';
import { loadConfig } from '../config/load.ts';
import { type Config, regionSchema, registrySchema, tagSchema } from '../config/schema.ts';
import { CLUSTER_NAME_PATTERN, parseArn } from '../domain/model/cluster.ts';
import type { FailOn } from '../domain/model/outcome.ts';
import { type Minor, parseMinor } from '../domain/model/version.ts';
import { InputError } from '../util/errors.ts';
import { formatExcerpt, escapeControlCharacters } from '../util/text.ts';
import { formatTimestamp } from '../util/time.ts';
import { validateInput } from '../util/validation.ts';
import { readCertificates } from '../wiring/certificates.ts';
import { environment } from '../wiring/environment.ts';

export interface CommonOptions {
  config?: string;
  json?: boolean;
  verbose?: boolean;
  profile?: string;
  region?: string;
  kubeconfig?: string;
  context?: string;
  failOn?: FailOn;
}

/** Applies the options and variables that every connection uses, and loads the configuration. `--registry` and `--tag` override their keys. */
export function loadCliConfig(options: CommonOptions & ImageOptions): Config {
  if (options.region !== undefined) validateInput(regionSchema, options.region, '--region');
  environment.applyAwsOptions(options);
  configureProxy(environment.getProxySettings());
  const caBundleFile = environment.getCaBundleFile();
  if (caBundleFile) trustCertificates(readCertificates(caBundleFile, 'AWS_CA_BUNDLE'));
  return { ...loadConfig(options.config ?? environment.getConfigFile()), ...parseImageOptions(options) };
}

interface ImageOptions {
  registry?: string;
  tag?: string;
}

export const parseImageOptions = ({
  registry,
  tag,
}: ImageOptions): Pick<Config, 'autoscalerRegistryURL' | 'autoscalerImageTagOverride'> => ({
  ...(registry !== undefined && { autoscalerRegistryURL: validateInput(registrySchema, registry, '--registry') }),
  ...(tag !== undefined && { autoscalerImageTagOverride: validateInput(tagSchema, tag, '--tag') }),
});

export function parseVersionOption(version: string): Minor {
  const minor = parseMinor(version);
  if (minor !== undefined) return minor;
  throw new InputError(`--kubernetes-version: expected a version such as 1.35, found "${formatExcerpt(version)}"`);
}

/** Requires either cluster names or an explicit `--all`. */
export function validateSelection(
  clusters: string[],
  { all = false, force }: { all?: boolean; force?: boolean },
): void {
  if (all === clusters.length > 0) throw new InputError('Either name the clusters, or pass --all.');
  if (all && force) throw new InputError('--force is only for named clusters.');
}

/** The selector, if `selectors` name exactly one cluster. */
export function getSingleSelector([selector = '', second]: string[]): string | undefined {
  const name = parseArn(selector.trim())?.name ?? selector.trim();
  return second === undefined && CLUSTER_NAME_PATTERN.test(name) ? selector : undefined;
}

const LEVELS = { error: 'ERROR', warning: 'WARN', info: 'INFO' };

export const createLog =
  ({ verbose }: CommonOptions): Log =>
  (severity, event, fields) => {
    if (!verbose) return;
    const line = { level: LEVELS[severity], timestamp: formatTimestamp(Date.now()), event, ...fields };
    process.stderr.write(`${escapeControlCharacters(JSON.stringify(line))}\n`);
  };
