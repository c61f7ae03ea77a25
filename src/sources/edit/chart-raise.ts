// The changes to a release's values that keep its behaviour when the chart is raised. A change with no edit options
// refuses the raise, and tells the operator what to do.
import satisfies from 'semver/functions/satisfies.js';
import { CHART_BEHAVIOURS, CHART_VALUES, getChartDefault } from '../../domain/releases/charts.ts';
import type { ChartRelease } from '../model/declaration.ts';
import { getMergedEntries, getValue, hasValue, setDefault } from '../model/layers.ts';
import { getChartVersion } from '../model/render-chart.ts';
import { replaceText, UNKNOWN } from '../model/text.ts';
import { getString, isAbsent, type Literal, setPath, type Value } from '../model/value.ts';
import type { Change } from './changes.ts';

interface Raise {
  chart: ChartRelease;
  fromVersion: string;
  toVersion: string;
}

const BUDGET = 'podDisruptionBudget';
const BUDGET_LIMITS = ['minAvailable', 'maxUnavailable'];
const ANNOTATIONS_PATH = ['rbac', 'serviceAccount', 'annotations'];

/** The next change that must precede the raise. */
export const findRaiseChange = (raise: Raise): Change | undefined =>
  findReusedDefaults(raise) ??
  findDefaultPin(raise) ??
  findBudgetChange(raise) ??
  findTemplateChange(raise) ??
  findFlagKeyChange(raise) ??
  findActivatedValue(raise);

const entersRange = ({ fromVersion, toVersion }: Raise, range: string): boolean =>
  !satisfies(fromVersion, range) && satisfies(toVersion, range);

/** Undefined if the source does not show that a layer sets `path`. */
const getDeclaredValue = ({ layers }: ChartRelease, ...path: string[]): Value | undefined =>
  hasValue(layers, path) ? getValue(layers, ...path) : undefined;

const listDeclaredEntries = ({ layers }: ChartRelease, ...path: string[]): [string, Value][] =>
  [...getMergedEntries(layers, ...path)].filter(([key]) => key !== UNKNOWN);

const createRefusal = (value: Value, action: string, reason: string): Change => ({
  action,
  reason,
  location: value.locate(),
  options: [],
});

/** Sets a value that no layer is known to set. */
function createPin({ chart, toVersion }: Raise, path: string[], literal: Literal, effect: string): Change {
  const [name, formattedValue] = [path.join('.'), JSON.stringify(literal)];
  const options = setDefault(chart.layers, path, literal);
  return {
    action:
      options.length > 0
        ? `set ${name} to ${formattedValue}`
        : `declare the ${name} that the release uses now (${formattedValue}, unless values that cannot be read set it)`,
    reason: `chart ${toVersion} ${effect}`,
    location: chart.locate(),
    options,
  };
}

const createReplacement = (name: string, value: Value, literal: Literal, reason: string): Change => ({
  action: `set ${name} to ${JSON.stringify(literal)}`,
  reason,
  location: value.locate(),
  options: setPath(value, [], literal),
});

function findReusedDefaults({ chart, toVersion }: Raise): Change | undefined {
  const layer = chart.layers.find(({ replacesDefaults }) => replacesDefaults);
  return (
    layer &&
    createRefusal(
      layer.values,
      `declare all the release's values, stop reusing the installed ones, and raise the chart to ${toVersion}`,
      "reused values replace the new chart's defaults",
    )
  );
}

function findDefaultPin(raise: Raise): Change | undefined {
  const { chart, fromVersion, toVersion } = raise;
  const name = (['awsRegion', 'priorityClassName'] as const).find(
    (key) => !hasValue(chart.layers, [key]) && getChartDefault(key, fromVersion) !== getChartDefault(key, toVersion),
  );
  return name && createPin(raise, [name], getChartDefault(name, fromVersion), 'has another default');
}

function findBudgetChange(raise: Raise): Change | undefined {
  if (!entersRange(raise, CHART_BEHAVIOURS.strictBudget)) return undefined;
  const { chart, toVersion } = raise;
  const [minAvailable, maxUnavailable] = BUDGET_LIMITS.map((key) => getDeclaredValue(chart, BUDGET, key));
  if (!isAbsent(minAvailable) && !maxUnavailable)
    return createPin(raise, [BUDGET, 'maxUnavailable'], null, 'rejects its default beside minAvailable');
  for (const [key, value] of listDeclaredEntries(chart, BUDGET)) {
    const name = `${BUDGET}.${key}`;
    if (BUDGET_LIMITS.includes(key) && getString(value) === '0')
      return createReplacement(name, value, '0%', `chart ${toVersion} ignores 0`);
    if (!BUDGET_LIMITS.includes(key) && !isEmpty(value))
      return createRefusal(value, `remove ${name}, or declare the budget separately`, `chart ${toVersion} drops it`);
  }
  return undefined;
}

function findTemplateChange(raise: Raise): Change | undefined {
  if (!entersRange(raise, CHART_BEHAVIOURS.templatedValues)) return undefined;
  const { chart, toVersion } = raise;
  const region = getDeclaredValue(chart, 'awsRegion');
  if (region?.kind === 'null') return createReplacement('awsRegion', region, '', `chart ${toVersion} fails on null`);
  const annotations = listDeclaredEntries(chart, ...ANNOTATIONS_PATH);
  const template = annotations.find(([, value]) => getString(value)?.includes('{{'));
  if (template)
    return createRefusal(
      template[1],
      `escape the braces in the service account's annotation ${template[0]}, and raise the chart`,
      `chart ${toVersion} evaluates it as a template`,
    );
  const annotation = annotations.find(([, value]) => isInvalidAnnotation(value) || isAlteredAnnotation(value));
  return annotation && createAnnotationChange(annotation, toVersion);
}

// YAML 1.1, as Helm and kubectl parse it.
const BOOLEAN = /^(?:y|n|yes|no|on|off|true|false)$/i;
const NUMBER = /^[+-]?(?:0[box][\da-f_]+|(?:\d[\d_]*(?:\.[\d_]*)?|\.\d+)(?:e[+-]?\d+)?|\.inf|\.nan)$/i;
const SYNTAX = /^[[\]{}*%@`,]|^[?-](?: |$)|:(?:\s|$)/;
const QUOTED = /^(?:".*"|'.*')$/s;

/** Undefined unless `value` is a known string that the chart prints as a plain scalar. */
function getPlainScalar(value: Value): string | undefined {
  const content = value.kind === 'string' ? value.text.value : undefined;
  return content === undefined || content.includes(UNKNOWN) || content.includes('{{') || QUOTED.test(content)
    ? undefined
    : content;
}

/** True if the chart fails on `value`, or prints it as a type that the API server rejects. */
function isInvalidAnnotation(value: Value): boolean {
  if (value.kind === 'null' || value.kind === 'boolean' || value.kind === 'number') return true;
  const content = getPlainScalar(value);
  return content !== undefined && [BOOLEAN, NUMBER, SYNTAX].some((pattern) => pattern.test(content));
}

/** True if the chart prints `value` as null or as another string. */
const isAlteredAnnotation = (value: Value): boolean =>
  /^(?:|~|null)$|^[\s#&!|>"']|\s#|\s$|\n/i.test(getPlainScalar(value) ?? 'string');

const createAnnotationChange = ([name, value]: [string, Value], version: string): Change => ({
  action: `add literal quotes to the service account's annotation ${name}`,
  reason: `chart ${version} prints its value unquoted`,
  location: value.locate(),
  // The whole scalar is replaced, because the quotes must be escaped in the source's own syntax.
  options: value.replace?.(JSON.stringify(getString(value) ?? '')) ?? [],
});

/** The fix for an annotation on which the declared chart version fails. */
export function findAnnotationChange(chart: ChartRelease): Change | undefined {
  const version = getChartVersion(chart);
  const isRendered = [
    ['rbac', 'create'],
    ['rbac', 'serviceAccount', 'create'],
  ].every((path) => getString(getValue(chart.layers, ...path)) !== 'false');
  if (!version || !isRendered || !satisfies(version, CHART_BEHAVIOURS.templatedValues)) return undefined;
  const annotation = listDeclaredEntries(chart, ...ANNOTATIONS_PATH).find(([, value]) => isInvalidAnnotation(value));
  return annotation && createAnnotationChange(annotation, version);
}

/** The autoscaler reads an underscore in a flag's name as a hyphen. */
function findFlagKeyChange(raise: Raise): Change | undefined {
  if (!entersRange(raise, CHART_BEHAVIOURS.repeatableFlags)) return undefined;
  const [key, value] = listDeclaredEntries(raise.chart, 'extraArgs').find(([name]) => name.includes('_')) ?? [];
  if (!key || !value) return undefined;
  const newKey = key.replaceAll('_', '-');
  return {
    action: `rename extraArgs.${key} to ${newKey}`,
    reason: `chart ${raise.toVersion} truncates a key at its first underscore`,
    location: value.locate(),
    options: value.key?.value === key ? replaceText(value.key, newKey) : [],
  };
}

function isEmpty(value: Value): boolean {
  if (value.kind === 'map') return value.listKeys().length === 0;
  if (value.kind === 'list') return value.listItems().length === 0;
  return ['', 'false'].includes(getString(value) ?? '');
}

/** A value that the old chart ignores has never been applied, so the raise must not apply it. */
function findActivatedValue(raise: Raise): Change | undefined {
  const { chart, fromVersion, toVersion } = raise;
  for (const [name, range] of Object.entries(CHART_VALUES)) {
    const value = getDeclaredValue(chart, ...name.split('.'));
    // Additional rules only grant access.
    if (!value || !entersRange(raise, range) || name === 'rbac.additionalRules') continue;
    const reason = `chart ${fromVersion} ignores it, and chart ${toVersion} would apply it`;
    if (name === 'rbac.clusterScoped' ? getString(value) === 'true' : isEmpty(value)) continue;
    // A copy of an old chart's values.yaml has the default /etc/gce.conf, which the container lacks.
    return name === 'cloudConfigPath' && getString(value) === '/etc/gce.conf'
      ? createReplacement(name, value, '', reason)
      : createRefusal(value, `remove ${name}, or review it and raise the chart to ${toVersion}`, reason);
  }
  return undefined;
}
