// Terraform resources that are Kubernetes objects.
import type { Resource } from '../../model/declaration.ts';
import { createList, createMap, createString, getItems, getPath, type Literal, type Value } from '../../model/value.ts';
import { listObjects, parseResources } from '../../resources.ts';

const TYPED_KINDS = new Map([
  ['deployment', 'Deployment'],
  ['role', 'Role'],
  ['cluster_role', 'ClusterRole'],
  ['role_binding', 'RoleBinding'],
  ['cluster_role_binding', 'ClusterRoleBinding'],
]);
/** The blocks that are lists in Kubernetes. Any other block is one object. */
const LIST_FIELDS = new Map([
  ['container', 'containers'],
  ['rule', 'rules'],
  ['subject', 'subjects'],
  ['env', 'env'],
  ['env_from', 'envFrom'],
]);
const OBJECT_FIELDS = new Set([
  'metadata',
  'spec',
  'template',
  'strategy',
  'rolling_update',
  'role_ref',
  'value_from',
  'field_ref',
]);
const SCALAR_FIELDS = new Set([
  'name',
  'namespace',
  'kind',
  'image',
  'command',
  'args',
  'value',
  'type',
  'max_surge',
  'max_unavailable',
  'field_path',
  'service_account_name',
  'api_groups',
  'resources',
  'resource_names',
  'verbs',
]);

export function readKubernetesResource(type: string, body: Value): Resource[] {
  const kind = TYPED_KINDS.get(type.replace(/^kubernetes_|_v1$/g, ''));
  if (kind) return [{ value: convertBlock(body, [['kind', createString(kind)]]) }];
  if (type !== 'kubernetes_manifest' && type !== 'kubectl_manifest') return [];
  const manifest = getPath(body, type === 'kubectl_manifest' ? 'yaml_body' : 'manifest');
  if (manifest?.kind === 'string') return parseResources(manifest.text);
  return manifest?.kind === 'map' ? listObjects(manifest).map((value) => ({ value })) : [];
}

const convertToCamelCase = (name: string): string =>
  name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());

const convertToBlock = (literal: Literal): Literal =>
  Object.fromEntries(
    Object.entries(literal ?? {}).map(([key, value]) => [
      key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      value,
    ]),
  );

/** Converts the fields that the preflight reads from the provider's schema to that of Kubernetes. */
function convertBlock(block: Value, extraEntries: [string, Value][] = []): Value {
  if (block.kind !== 'map') return block;
  const entries = block.listKeys().flatMap((key): [string, Value | undefined][] => {
    const listName = LIST_FIELDS.get(key);
    if (!listName && !OBJECT_FIELDS.has(key) && !SCALAR_FIELDS.has(key)) return [];
    const value = block.get(key);
    const items = SCALAR_FIELDS.has(key) ? undefined : getItems(value).map((item) => convertBlock(item));
    if (!items || !listName) return [[convertToCamelCase(key), items ? items[0] : value]];
    return [
      [
        listName,
        {
          ...createList(items),
          append: (literal) => (value?.kind === 'list' && value.append?.(convertToBlock(literal))) || [],
        },
      ],
    ];
  });
  return createMap([...extraEntries, ...entries], block.locate);
}
