// Kubernetes objects in YAML text.
import { MARKER_PREFIX } from '../domain/model/markers.ts';
import { InputError } from '../util/errors.ts';
import { AUTOSCALER_NAME } from './context.ts';
import type { Resource } from './model/declaration.ts';
import { type SourceText, substituteText } from './model/text.ts';
import { getItems, getString, type Value } from './model/value.ts';
import { listItemRanges } from './syntax/yaml/list-items.ts';
import { parseYamlValues, splitDocuments } from './syntax/yaml/values.ts';

const RELEVANT_OBJECT =
  /autoscal(?!er\.kubernetes\.io)|autoDiscovery|ApplicationSet|kind["']?\s*:\s*["']?(?:(?:Cluster)?Role|Application|Kustomization|ConfigMap|Secret)/i;
// An anchor, an alias or a template's directive connects an item to others.
const SHARED_SYNTAX = new RegExp(String.raw`[\s[{,][&*][\w-]|${MARKER_PREFIX}`);
const CHART_VALUE_KEY_LINE = /^\s*(?:autoDiscovery|autoscalingGroups):/m;
const DECLARATION_HINT =
  /\b(?:chart|image|helmCharts|releases)["']?\s*:|kind["']?\s*:\s*["']?(?:Deployment|\w*Role|HelmRelease|Application|Kustomization)/;

/** True if `text` could change what an autoscaler runs or may do, so that it must not be skipped. */
export const mayConcernAutoscaler = ({ value, locate }: SourceText): boolean =>
  CHART_VALUE_KEY_LINE.test(value) ||
  (DECLARATION_HINT.test(value) && [value, locate(0)?.path ?? ''].some((text) => AUTOSCALER_NAME.test(text)));

/** Returns undefined instead of an error about `text`, unless `text` may concern the autoscaler. */
export function parseIfValid<Result>(text: SourceText, parse: (text: SourceText) => Result): Result | undefined {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof InputError) || mayConcernAutoscaler(text)) throw error;
    return undefined;
  }
}

const resourcesByText = new WeakMap<SourceText, Resource[]>();

function blankIrrelevantItems(document: SourceText): SourceText {
  const ranges = listItemRanges(document.value).filter(({ start, end }) => {
    const item = document.value.slice(start - 1, end);
    return !RELEVANT_OBJECT.test(item) && !SHARED_SYNTAX.test(item);
  });
  return ranges.length > 0
    ? substituteText(
        document,
        ranges.map((range) => ({ ...range, text: '{}' })),
      )
    : document;
}

/** Objects with no autoscaler, RBAC, values or applied directory are skipped, which saves most of the parsing of a large input. */
export const parseResources = (text: SourceText): Resource[] =>
  resourcesByText.getOrInsertComputed(text, () =>
    splitDocuments(text)
      .filter(({ value }) => RELEVANT_OBJECT.test(value))
      .map(blankIrrelevantItems)
      .flatMap((document) =>
        (parseIfValid(document, parseYamlValues) ?? [])
          .flatMap(listObjects)
          .map((value): Resource =>
            value.kind === 'unknown' && mayConcernAutoscaler(document) ? { value, isAutoscaler: true } : { value },
          ),
      ),
  );

/** A document is one object, a `kind: List` or an array. */
export function listObjects(document: Value): Value[] {
  if (document.kind === 'list') return getItems(document);
  return getString(document, 'kind')?.endsWith('List') ? getItems(document, 'items') : [document];
}

export const hasKind = ({ value }: Resource, ...kinds: string[]): boolean =>
  kinds.includes(getString(value, 'kind') ?? '');

export const getName = ({ value }: Resource): string => getString(value, 'metadata', 'name') ?? '';
