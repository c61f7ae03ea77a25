// Formats a change in the language that declares the Deployment. A kubectl patch of a declared Deployment is reverted
// by its owner, and makes Helm 4's next upgrade fail with a field conflict.
import { PRODUCT } from '../../model/settings.ts';
import { type Autoscaler, formatKubectlCommand, formatNamespacedName } from '../autoscaler.ts';
import { detectInstallMethod, isChartInstall, type InstallMethod } from '../install-method.ts';
import { buildChartValues, buildDeploymentPatch, type DeploymentChange } from './change.ts';
import { formatComment, formatYaml } from './syntax.ts';
import { formatHelmRelease, formatKubernetesDeployment } from './terraform.ts';

export function formatDeploymentFix(autoscaler: Autoscaler, change: DeploymentChange): string {
  const installMethod = detectInstallMethod(autoscaler);
  const image = change.image ?? getImageToPin(autoscaler, installMethod);
  return [
    ...formatFlagInstructions(autoscaler, installMethod, change),
    ...(image === change.image ? [] : [PINNED_IMAGE_COMMENT]),
    ...formatChange(autoscaler, installMethod, { ...change, image }),
  ].join('\n');
}

/** The lines to append to a fix that adds other objects to the source. Empty unless the image needs pinning. */
export const formatImagePin = (autoscaler: Autoscaler): string[] =>
  getImageToPin(autoscaler, detectInstallMethod(autoscaler)) ? [formatDeploymentFix(autoscaler, {})] : [];

const PINNED_IMAGE_COMMENT = formatComment(
  'The running image is included because the source may declare an older one. A newer image may replace it.',
);

/** After the service has patched the image, applying the source for any reason would restore the declared image. */
const getImageToPin = ({ image, annotations }: Autoscaler, installMethod: InstallMethod): string | undefined =>
  installMethod.kind !== 'live-object' && Object.keys(annotations).some((key) => key.startsWith(`${PRODUCT}/`))
    ? image
    : undefined;

function formatFlagInstructions(
  { container }: Autoscaler,
  installMethod: InstallMethod,
  change: DeploymentChange,
): string[] {
  const { removedFlag, assignedFlag } = change;
  if (isChartInstall(installMethod)) {
    const instruction = `Delete ${removedFlag} from extraArgs or customArgs. Setting it to null still passes the flag.`;
    return removedFlag ? [formatComment(instruction)] : [];
  }
  const edits = [
    ...(removedFlag ? [`delete --${removedFlag}`] : []),
    ...(assignedFlag ? [`set --${assignedFlag.name}=${assignedFlag.value}`] : []),
  ];
  const location = installMethod.kind === 'live-object' ? 'With this command' : "In the Deployment's source";
  return edits.length > 0 ? [formatComment(`${location}, ${edits.join(' and ')} in the container ${container}.`)] : [];
}

function formatChange(autoscaler: Autoscaler, installMethod: InstallMethod, change: DeploymentChange): string[] {
  const patch = buildDeploymentPatch(autoscaler.container, change);
  switch (installMethod.kind) {
    case 'chart-values':
      return formatChartValues(buildChartValues(change));
    case 'terraform-helm':
      return formatHelmRelease(change, installMethod.setSyntax);
    case 'terraform-deployment':
      return formatKubernetesDeployment(autoscaler.container, change);
    case 'terraform-manifest':
    case 'manifest': {
      const instruction = `Merge this into the manifest of the Deployment ${formatNamespacedName(autoscaler)}:`;
      return patch ? [formatComment(instruction), formatYaml(patch)] : [];
    }
    case 'live-object':
      return [
        patch
          ? formatKubectlCommand(autoscaler, 'patch', '--patch', JSON.stringify(patch))
          : formatKubectlCommand(autoscaler, 'edit'),
      ];
  }
}

const formatChartValues = (values: object): string[] =>
  Object.keys(values).length > 0
    ? [
        formatComment('Set these chart values, and delete any --set or parameter that overrides them:'),
        formatYaml(values),
      ]
    : [];
