import picomatch from 'picomatch/posix.js';
import type { ClusterId, Scope } from '../domain/model/cluster.ts';
import { expandSource, type GitSource, mayBeSameBranch } from '../domain/model/git-source.ts';
import { DEFAULT_SETTINGS, type Registry, type Settings } from '../domain/model/settings.ts';
import { MINUTE_MS } from '../util/time.ts';
import { type Config, SERVICE_DEFAULTS } from './schema.ts';

/** Lists the configured accounts and regions. Each defaults to that of `defaultScope`. */
export const listScopes = ({ accounts, regions }: Pick<Config, 'accounts' | 'regions'>, defaultScope: Scope): Scope[] =>
  [...new Set(accounts ?? [defaultScope.account])].flatMap((account) =>
    [...new Set(regions ?? [defaultScope.region])].map((region) => ({ account, region })),
  );

const matchersByGlob = new Map<string, (name: string) => boolean>();
const compileGlob = (glob: string) => picomatch(glob, { noextglob: true });

export const matchesGlob = (name: string, glob = '*'): boolean =>
  glob === '*' || name === glob || matchersByGlob.getOrInsertComputed(glob, compileGlob)(name);

const matchesScope = ({ account, region }: Scope, match: Partial<Scope>): boolean =>
  (match.account ?? account) === account && matchesGlob(region, match.region);

/** Without `cluster`, no override applies. */
export function getSettings(config: Config, cluster?: ClusterId): Settings {
  const overrides = (config.overrides ?? []).filter(
    ({ match }) => cluster && matchesScope(cluster, match) && matchesGlob(cluster.name, match.name),
  );
  return Object.assign({ ...DEFAULT_SETTINGS }, config, ...overrides);
}

const listLayers = (config: Config): Partial<Settings>[] => [config, ...(config.overrides ?? [])];

export function listConfiguredRegistries(config: Config): Registry[] {
  const entries = config.registries ?? [];
  const hasAuthority = ({ location }: Registry): boolean =>
    entries.some(({ host, caFile }) => caFile && host === location.split('/')[0]);
  return [
    ...listLayers(config)
      .flatMap((layer) => [layer.autoscalerRegistryURL ?? [], layer.discoveryRegistryURL ?? []].flat())
      .map((registry): Registry =>
        !registry.scheme && hasAuthority(registry) ? { ...registry, scheme: 'https' } : registry,
      ),
    ...entries.map(({ host }): Registry => ({ location: host, scheme: 'https' })),
  ];
}

export const hasPreferredCanaries = (config: Config): boolean => listLayers(config).some(({ canary }) => canary);

/** True if every cluster in `scope`, whatever its name, has `mode: off`. */
export function isScopeOff(config: Config, scope: Scope): boolean {
  const layers = [
    { ...config, match: { name: '*' } },
    ...(config.overrides ?? []).filter(({ match }) => matchesScope(scope, match)),
  ];
  const lastLayer = layers.findLast(({ mode, match: { name = '*' } }) => mode && (mode !== 'off' || name === '*'));
  return lastLayer?.mode === 'off';
}

export const listConfiguredSources = (config: Config): GitSource[] =>
  listLayers(config).flatMap(({ source }) => source ?? []);

/** False if no cluster in `scope`, whatever its name, has `source`. */
export function mayHaveSource(config: Config, scope: Scope, source: GitSource): boolean {
  const layers = [config, ...(config.overrides ?? []).filter(({ match }) => matchesScope(scope, match))];
  return layers.some((layer) => {
    if (!layer.source || !mayBeSameBranch(layer.source, source)) return false;
    const parts = expandSource(layer.source, { ...scope, name: '{name}' }).path.split('{name}');
    return new RegExp(`^${parts.map((part) => RegExp.escape(part)).join('[^/]+')}$`).test(source.path);
  });
}

export const getSweepIntervalMs = ({ driftCheckMinutes = SERVICE_DEFAULTS.driftCheckMinutes }: Config): number =>
  driftCheckMinutes * MINUTE_MS;
