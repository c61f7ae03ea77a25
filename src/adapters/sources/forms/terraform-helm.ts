// Terraform's `helm_release`.
import { buildAssignedValues, createLayer, type Layer, parseAssignment } from '../../../domain/sources/layers.ts';
import { type EditOptions, UNKNOWN } from '../../../domain/sources/text.ts';
import {
  appendItem,
  createAbsentMap,
  ENCODED_YAML,
  getItems,
  getPath,
  getString,
  type Value,
} from '../../../domain/sources/value.ts';
import { createUnsupportedGroup, type ResourceGroup, type SourceContext } from '../context.ts';
import { resolvePath, ROOT_PATH } from '../references.ts';
import { HCL_PATH } from '../scan.ts';
import { decodeYaml } from '../yaml/values.ts';
import { createFileLayer, getVersionConstraint, renderRelease } from './helm-chart.ts';

/** The layers of `values` and of `set` and its variants, which the eks-blueprints-addons module also takes. */
export function listReleaseLayers(release: Value): { values: Layer[]; newValues: Layer; set: Layer } {
  const assignments = ['set', 'set_list', 'set_sensitive', 'set_wo']
    .flatMap((field) => getItems(release, field))
    .map(parseAssignment);
  return {
    values: getItems(release, 'values').map((item) => {
      const values = decodeYaml(item);
      const isInline =
        HCL_PATH.test(values.locate()?.path ?? '') && values.kind === 'map' && values.listKeys().length > 0;
      return isInline ? createLayer(values, true) : createFileLayer(values);
    }),
    newValues: createLayer(
      createAbsentMap((literal) => appendItem(release, ['values'], { [ENCODED_YAML]: literal })),
      true,
    ),
    set: createLayer(
      buildAssignedValues(assignments, (name, value) => appendAssignment(release, name, value)),
      true,
    ),
  };
}

/** Provider 2 takes blocks and provider 3 a list, so an entry is only added beside others. */
function appendAssignment(release: Value, name: string, value: string): EditOptions {
  const list = getPath(release, 'set');
  return (list?.kind === 'list' && list.append?.({ name, value })) || [];
}

/** A release that can take one more `set` entry is not given a values document. */
function listLayers(release: Value): Layer[] {
  const { values, newValues, set } = listReleaseLayers(release);
  return appendAssignment(release, 'name', 'value').length > 0 ? [...values, set] : [...values, newValues, set];
}

/** A relative path of a chart starts at `rootDirectory`. */
export function readHelmReleaseResource(
  context: SourceContext,
  release: Value,
  rootDirectory: string,
): ResourceGroup[] {
  const [chart, repository] = [getPath(release, 'chart'), getString(release, 'repository')];
  const chartName = getString(chart) ?? '';
  const isLocal = !repository && (chartName.startsWith('.') || chartName.startsWith(ROOT_PATH));
  const groups = renderRelease(
    context,
    chartName,
    chart && isLocal && !chartName.includes(UNKNOWN) ? resolvePath(rootDirectory, chart) : undefined,
    {
      name: getString(release, 'name') ?? UNKNOWN,
      namespace: getString(release, 'namespace') ?? 'default',
      version: getVersionConstraint(getPath(release, 'version')),
      locate: release.locate,
      listLayerSets: () => [listLayers(release)],
    },
  );
  if (groups.length === 0) return [];
  const postRenderer = getPath(getItems(release, 'postrender')[0] ?? getPath(release, 'postrender'), 'binary_path');
  return getString(postRenderer) ? [createUnsupportedGroup('a post-renderer', release.locate)] : groups;
}
