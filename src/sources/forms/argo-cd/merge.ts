// Argo CD's deep merge, for generator parameters, generator templates and `.argocd-source.yaml`.
import { createMap, getEntries, type Value } from '../../model/value.ts';

/** Returns the value of a key that both maps have, or undefined to merge the two values. */
export type ResolveConflict = (base: Value, override: Value, key: string) => Value | undefined;

/** Maps merge by key. Any other value of `override`, including a list, replaces that of `base`. */
export function mergeValues(base: Value, override: Value, resolveConflict?: ResolveConflict): Value {
  if (override.kind !== 'map' || (base.kind !== 'map' && base.kind !== 'unknown')) return override;
  const baseEntries = new Map(getEntries(base));
  const overrideEntries = getEntries(override).map(([key, value]): [string, Value] => {
    const baseValue = baseEntries.get(key);
    if (!baseValue) return [key, value];
    return [key, resolveConflict?.(baseValue, value, key) ?? mergeValues(baseValue, value, resolveConflict)];
  });
  return {
    ...createMap([...baseEntries, ...overrideEntries], base.locate),
    insert: (path, literal) =>
      [base, override].flatMap((map) => (map.kind === 'map' && map.insert?.(path, literal)) || []),
  };
}
