import { buildChartValues, type ChartValues, type DeploymentChange } from './change.ts';
import { formatComment, formatHclValue } from './syntax.ts';

/** `set` takes precedence over `values`. Version 2 of the Helm provider takes blocks, and later versions a list. */
export function formatHelmRelease(change: DeploymentChange, syntax: 'blocks' | 'list'): string[] {
  const entries = listSetEntries(buildChartValues(change)).map(
    // Helm splits a `set` value at each unescaped comma.
    ([name, value]) => [formatHclValue(name), formatHclValue(value.replace(/[\\,]/g, '\\$&'))] as const,
  );
  if (entries.length === 0) return [];
  const imageTagInput = change.image ? ', and the tag in cluster_autoscaler.image_tag_override' : '';
  return [
    formatComment(
      'Add these to `set` in the helm_release, replacing entries of the same name. `set` overrides `values`.',
    ),
    formatComment(`With eks-blueprints-addons, put them in cluster_autoscaler.set${imageTagInput}.`),
    ...(syntax === 'blocks'
      ? entries.flatMap(([name, value]) => formatBlock('set', [`name  = ${name}`, `value = ${value}`]))
      : ['set = [', ...entries.map(([name, value]) => `  { name = ${name}, value = ${value} },`), ']']),
  ];
}

const listSetEntries = (values: ChartValues, prefix = ''): [name: string, value: string][] =>
  Object.entries(values).flatMap(([key, value]) =>
    typeof value === 'object' ? listSetEntries(value, `${prefix}${key}.`) : [[prefix + key, String(value)]],
  );

export function formatKubernetesDeployment(containerName: string, change: DeploymentChange): string[] {
  const { image, replicas, region, rollingUpdate } = change;
  const specLines = [
    ...(replicas === undefined ? [] : [`replicas = ${replicas}`]),
    ...(rollingUpdate
      ? formatBlock('strategy', [
          'type = "RollingUpdate"',
          ...formatBlock('rolling_update', [
            `max_surge       = ${rollingUpdate.maxSurge}`,
            `max_unavailable = ${rollingUpdate.maxUnavailable}`,
          ]),
        ])
      : []),
  ];
  const containerLines = [
    ...(image ? [`image = ${formatHclValue(image)}`] : []),
    ...(region ? formatBlock('env', ['name  = "AWS_REGION"', `value = ${formatHclValue(region)}`]) : []),
  ];
  const formatSection = (blockName: string, lines: string[]): string[] =>
    lines.length > 0 ? [formatComment(`Set this in the ${blockName} of the kubernetes_deployment:`), ...lines] : [];
  return [...formatSection('spec', specLines), ...formatSection(`container ${containerName}`, containerLines)];
}

export const formatKubernetesManifest = (resourceName: string, manifest: object): string[] =>
  formatBlock(`resource "kubernetes_manifest" "${resourceName.toLowerCase().replace(/\W/g, '_')}"`, [
    ...formatBlock(
      'manifest =',
      Object.entries(manifest).map(([key, value]) => `${key.padEnd('apiVersion'.length)} = ${formatHclValue(value)}`),
    ),
  ]);

const formatBlock = (header: string, lines: string[]): string[] => [
  `${header} {`,
  ...lines.map((line) => `  ${line}`),
  '}',
];
