import { type Json, STRATEGIC_MERGE_PATCH } from './admin.ts';

/** Returns the patched object, or undefined if a JSON patch's `test` fails. */
export function applyPatch(object: Json, patch: Json, contentType: string): Json | undefined {
  return Array.isArray(patch)
    ? applyJsonPatch(object, patch)
    : applyMergePatch(object, patch, contentType === STRATEGIC_MERGE_PATCH);
}

function applyMergePatch(object: Json, patch: Json, isStrategic: boolean): Json {
  const result = { ...object };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (isStrategic && key === 'containers') result[key] = mergeByName(object[key], value);
    else if (typeof value === 'object' && !Array.isArray(value))
      result[key] = applyMergePatch(object[key] ?? {}, value, isStrategic);
    else result[key] = value;
  }
  return result;
}

/** A patch with an unknown name adds a container, as on a real API server. */
function mergeByName(items: Json[], patches: Json[]): Json[] {
  const findByName = (candidates: Json[], { name }: Json) => candidates.find((candidate) => candidate.name === name);
  const added = patches.filter((patch) => !findByName(items, patch));
  return [...added, ...items.map((item) => applyMergePatch(item, findByName(patches, item) ?? {}, true))];
}

function applyJsonPatch(object: Json, operations: Json[]): Json | undefined {
  const result = structuredClone(object);
  for (const { op, path, value } of operations) {
    const segments: string[] = path.split('/').slice(1);
    const lastSegment = segments.pop() ?? '';
    const parent = segments.reduce<Json | undefined>((node, segment) => node?.[segment], result);
    if (parent?.[lastSegment] === undefined || (op === 'test' && parent[lastSegment] !== value)) return undefined;
    if (op === 'remove' && Array.isArray(parent)) parent.splice(Number(lastSegment), 1);
  }
  return result;
}
