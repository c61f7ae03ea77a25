// Formats new RBAC objects for the autoscaler's owner. They never replace an object that the owner declares.
import satisfies from 'semver/functions/satisfies.js';
import { formatShellCommand } from '../../util/text.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { formatImagePin } from '../autoscaler/fixes/deployment-fix.ts';
import { formatComment, formatKubectl, formatYaml } from '../autoscaler/fixes/syntax.ts';
import { formatKubernetesManifest } from '../autoscaler/fixes/terraform.ts';
import { detectInstallMethod, findControllerName } from '../autoscaler/install-method.ts';
import type { RbacManifest } from '../model/rbac.ts';
import { CHART_VALUES } from '../releases/charts.ts';

export function formatRbacFix(autoscaler: Autoscaler, objects: RbacManifest[]): string {
  const installMethod = detectInstallMethod(autoscaler);
  const imagePin = formatImagePin(autoscaler);
  if (installMethod.kind.startsWith('terraform-')) {
    return [
      formatComment('Add these resources, with a kubernetes provider that is configured for this cluster:'),
      ...objects.flatMap((object) => formatKubernetesManifest(`${object.metadata.name}_${object.kind}`, object)),
      ...imagePin,
    ].join('\n');
  }

  if (installMethod.kind === 'chart-values' && satisfies(installMethod.chartVersion ?? '', CHART_VALUES.extraObjects)) {
    return [
      formatComment('Append these objects to the chart value extraObjects:'),
      formatYaml({ extraObjects: objects }, 4),
      ...imagePin,
    ].join('\n');
  }

  const { kubeContext } = autoscaler;
  const manifest = formatYaml({ apiVersion: 'v1', kind: 'List', items: objects }, 4);
  if (kubeContext === undefined || findControllerName(autoscaler)) {
    const instruction = formatComment(
      'Commit this manifest beside the others, and add it to any kustomization.yaml there:',
    );
    return [`${instruction}\n${manifest}`, ...imagePin].join('\n\n');
  }
  // Unlike a here-document, a quoted argument can be pasted with the indentation that the terminal adds.
  const printCommand = formatShellCommand('printf', '%s', `\n${manifest}\n`);
  return `${printCommand} | ${formatKubectl(kubeContext, 'apply', '--filename', '-')}`;
}
