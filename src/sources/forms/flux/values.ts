// The layers of a HelmRelease's values, from the lowest precedence to the highest.
import type { SourceContext } from '../../context.ts';
import type { Resource } from '../../model/declaration.ts';
import { buildAssignedValues, createLayer, createReusedLayer, type Layer } from '../../model/layers.ts';
import { createMap, getItems, getOrCreateMap, getPath, getString, type Value } from '../../model/value.ts';
import { decodeYaml } from '../../syntax/yaml/values.ts';
import { isDedicatedName } from '../helm/chart.ts';
import { findUnknownKey } from '../unknown-keys.ts';
import { createUnreadData, type DataReference, readData } from './objects.ts';

const PINNED_KEYS = new Set(['awsRegion', 'priorityClassName', 'podDisruptionBudget']);
const REFERENCE_KEYS = 'kind name valuesKey targetPath optional literal configMapKeyRef secretKeyRef';

/** An operator may still create an absent optional object, so the values that `bump` would pin to a default are unknown. */
const createAbsentValues = (unread: Value): Value => ({
  ...createMap([]),
  get: (key) => (PINNED_KEYS.has(key) ? unread : undefined),
});

/** Inline values override `valuesFrom`, except for an entry with `targetPath`. */
export function listValueLayers(context: SourceContext, release: Value, resources: Resource[]): Layer[] {
  const spec = getOrCreateMap(release, 'spec');

  function readReference(item: Value, defaultKind: string) {
    const secretReference = getPath(item, 'secretKeyRef');
    const fields = secretReference ?? getPath(item, 'configMapKeyRef') ?? item;
    const reference: DataReference = {
      kind: getString(item, 'kind') ?? (secretReference ? 'Secret' : defaultKind),
      name: getString(fields, 'name') ?? '',
      namespace: getString(fields, 'namespace') ?? getString(release, 'metadata', 'namespace'),
      isOptional: getString(fields, 'optional') === 'true',
      locate: item.locate,
    };
    const [targetPath, unread] = [getPath(item, 'targetPath'), createUnreadData(reference)];
    const data = findUnknownKey(item, REFERENCE_KEYS, 'valuesFrom') ?? readData(context, resources, reference);
    const content = getPath(data, getString(fields, 'valuesKey') ?? getString(fields, 'key') ?? 'values.yaml');
    const value = content && !getString(content)?.includes('ENC[') ? content : unread;
    return {
      name: targetPath,
      value: data || targetPath ? value : createAbsentValues(unread),
      isOwned: data !== undefined && isDedicatedName(reference.name),
    };
  }

  const references = [
    // Flux v1 reads these first.
    ...getItems(spec, 'valueFileSecrets').map((item) => readReference(item, 'Secret')),
    ...getItems(spec, 'valuesFrom').map((item) => readReference(item, 'ConfigMap')),
  ];
  const preservation = getPath(spec, 'upgrade', 'preserveValues');
  return [
    ...(getString(preservation) === 'true' ? [createReusedLayer(() => preservation?.locate(), false)] : []),
    ...references.filter(({ name }) => !name).map(({ value, isOwned }) => createLayer(decodeYaml(value), isOwned)),
    createLayer(getOrCreateMap(spec, 'values'), true),
    createLayer(buildAssignedValues(references), false),
  ];
}
