// Terraform's `helm_release`.
import { createUnsupportedGroup, type ResourceGroup, type SourceContext } from '../../context.ts';
import {
  buildAssignedValues,
  createLayer,
  createReusedLayer,
  type Layer,
  parseAssignment,
} from '../../model/layers.ts';
import { combineOptions, type EditOptions, UNKNOWN } from '../../model/text.ts';
import {
  appendItem,
  createAbsentMap,
  createUnknown,
  ENCODED_YAML,
  getItems,
  getPath,
  getString,
  isAbsent,
  isUnknown,
  type Literal,
  type Value,
} from '../../model/value.ts';
import { HCL_PATH } from '../../paths.ts';
import { resolvePath, ROOT_PATH } from '../../references.ts';
import { formatLiteral, type HclFile } from '../../syntax/hcl/edit.ts';
import { findAttribute, findChild, listChildren, type Node } from '../../syntax/hcl/parser.ts';
import { getIndentation, indentLines, insertText, startsLine } from '../../syntax/lines.ts';
import { decodeYaml } from '../../syntax/yaml/values.ts';
import { createFileLayer, refuseUnknownKey, getVersionConstraint, renderRelease } from '../helm/chart.ts';

interface ReleaseBlock {
  node: Node;
  scope: HclFile;
}

/** The arguments that are evaluated, or that cannot change the rendered objects. */
const KNOWN_ARGUMENTS = `name namespace chart version repository values set set_list set_sensitive set_string set_wo set_wo_revision postrender
  reuse_values reset_values repository_ca_file repository_cert_file repository_key_file repository_username
  repository_password pass_credentials atomic cleanup_on_fail create_namespace dependency_update description devel
  disable_crd_hooks disable_openapi_validation disable_webhooks force_update keyring lint max_history recreate_pods
  render_subchart_notes replace skip_crds take_ownership timeout timeouts upgrade_install verify wait wait_for_jobs
  count for_each depends_on provider lifecycle provisioner connection`;

export const isEnabled = (value: Value | undefined): boolean => !isAbsent(value) && getString(value) !== 'false';

/** `reset_values` takes precedence over `reuse_values`. The name of each starts with `prefix`. */
export function listReusedLayers(release: Value, prefix = ''): Layer[] {
  const reuse = getPath(release, `${prefix}reuse_values`);
  const isReset = getString(release, `${prefix}reset_values`) === 'true';
  return reuse && isEnabled(reuse) && !isReset ? [createReusedLayer(reuse.locate, true)] : [];
}

export const hasPostRenderer = (release: Value, name = 'postrender'): boolean =>
  Boolean(getString(getItems(release, name)[0] ?? getPath(release, name), 'binary_path'));

/** The layers of `values` and of `set` and its variants, which the eks-blueprints-addons module also takes. */
export function listReleaseLayers(release: Value): { values: Layer[]; newValues: Layer; set: Layer } {
  const assignments = ['set', 'set_string', 'set_list', 'set_sensitive', 'set_wo'].flatMap((field) =>
    getItems(release, field).map((item) => ({
      ...parseAssignment(item),
      // Terraform plans no update for a change of a write-only argument.
      ...(field === 'set_wo' && { value: createUnknown('a write-only value', item.locate) }),
    })),
  );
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

/** Adds a document before those of `expression`, the value of `values`. */
function prependDocument(file: HclFile, expression: Node, literal: Literal): EditOptions {
  const { source } = file;
  const tuple = findChild(findChild(expression, 'collection_value'), 'tuple');
  const [first] = tuple?.text === expression.text ? listChildren(tuple, 'expression') : [];
  const { startIndex } = first ?? expression;
  const indentation = getIndentation(source.value, startIndex);
  const document = indentLines(formatLiteral(file, { [ENCODED_YAML]: literal }), indentation);
  if (first)
    return insertText(
      source,
      startIndex,
      `${document},${startsLine(source.value, startIndex) ? `\n${indentation}` : ' '}`,
    );
  return combineOptions(
    insertText(source, expression.endIndex, ')'),
    insertText(source, startIndex, `concat([${document}], `),
  );
}

/** A release that can take one more `set` entry is not given a values document, except below a caller's input. */
function listLayers({ node, scope }: ReleaseBlock, release: Value): Layer[] {
  const { values, newValues, set } = listReleaseLayers(release);
  const upperLayers = appendAssignment(release, 'name', 'value').length > 0 ? [set] : [newValues, set];
  const expression = findAttribute(node, 'values');
  const takesInput =
    /\b(?:var|local|each)\./.test(expression?.text ?? '') || values.some((layer) => isUnknown(layer.values));
  if (!expression || !takesInput) return [...values, ...upperLayers];
  // `concat` fails on null, so the new document becomes the input's value.
  if (isAbsent(getPath(release, 'values'))) return [newValues, { ...set, overridesInput: true }];

  const [first] = values;
  const firstKeys = first?.isDedicated && first.values.kind === 'map' ? first.values.listKeys() : [];
  const baseLayer = createLayer(
    createAbsentMap((literal) => prependDocument(scope, expression, literal)),
    true,
  );
  return [
    ...(firstKeys.length > 0 && !firstKeys.includes(UNKNOWN) ? [] : [baseLayer]),
    ...values,
    // A document that is appended to an empty list is itself the input.
    ...upperLayers.map((layer) => ({ ...layer, overridesInput: layer === set || values.length > 0 })),
  ];
}

/** A relative path of a chart starts at `rootDirectory`. */
export function readHelmReleaseResource(
  context: SourceContext,
  block: ReleaseBlock,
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
      listLayerSets: () => [[...listReusedLayers(release), ...listLayers(block, release)]],
    },
  );
  if (groups.length === 0) return [];
  if (hasPostRenderer(release)) return [createUnsupportedGroup('a post-renderer', release.locate)];
  const unknownKey = refuseUnknownKey(release, KNOWN_ARGUMENTS);
  return unknownKey ? [unknownKey] : groups;
}
