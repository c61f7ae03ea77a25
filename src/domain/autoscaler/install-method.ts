// Detects, from a Deployment's metadata, what manages it and in which language it is declared.
import valid from 'semver/functions/valid.js';
import type { Autoscaler } from './autoscaler.ts';

/** `live-object` means that no declaration is known, so the object itself is changed. */
export type InstallMethod =
  | { kind: 'chart-values'; chartVersion?: string }
  | { kind: 'terraform-helm'; setSyntax: 'blocks' | 'list' }
  | { kind: 'terraform-deployment' | 'terraform-manifest' | 'manifest' | 'live-object' };

const HELM_RELEASE_ANNOTATION = 'meta.helm.sh/release-name';
const RANCHER_FLEET = 'Rancher Fleet';

export function findControllerName(autoscaler: Autoscaler): string | undefined {
  const { namespace, name, labels, annotations, managers, ownerReference } = autoscaler;
  const metadata = { ...labels, ...annotations };
  const formatOwner = (description: string, key: string): string | undefined =>
    metadata[key] && `${description} ${metadata[key]}`;
  // Argo CD ignores a tracking id that names another object.
  const [application, ...trackedObject] = annotations['argocd.argoproj.io/tracking-id']?.split(':') ?? [];
  return [
    ownerReference,
    trackedObject.join(':') === `apps/Deployment:${namespace}/${name}` && `the Argo CD application ${application}`,
    formatOwner('the Argo CD application', 'argocd.argoproj.io/instance'),
    // Helm also sets Argo CD's default tracking label, so the field manager is matched instead.
    managers.some((manager) => /^argocd-(?:application-)?controller$/.test(manager)) && 'Argo CD',
    formatOwner('the Flux HelmRelease', 'helm.toolkit.fluxcd.io/name'),
    formatOwner('the Flux Kustomization', 'kustomize.toolkit.fluxcd.io/name'),
    (metadata['objectset.rio.cattle.io/id'] ?? metadata['objectset.rio.cattle.io/hash']) && RANCHER_FLEET,
    (metadata['keel.sh/policy'] ?? 'never') !== 'never' && 'Keel',
  ].find((controllerName): controllerName is string => Boolean(controllerName));
}

export function findToolName(autoscaler: Autoscaler): string | undefined {
  const releaseName = autoscaler.annotations[HELM_RELEASE_ANNOTATION];
  const terraformKind = detectTerraformMethod(autoscaler)?.kind;
  if (releaseName) return `the ${terraformKind === 'terraform-helm' ? 'Terraform ' : ''}Helm release ${releaseName}`;
  if (terraformKind) return 'Terraform';
  return isAppliedByKubectl(autoscaler) ? '`kubectl apply`' : undefined;
}

export function detectInstallMethod(autoscaler: Autoscaler): InstallMethod {
  const { labels, annotations, kubeContext } = autoscaler;
  const controllerName = findControllerName(autoscaler);
  // Terraform's field managers outlive a migration to a controller.
  const terraformMethod = controllerName ? undefined : detectTerraformMethod(autoscaler);
  if (terraformMethod) return terraformMethod;

  const chartLabel = labels['helm.sh/chart'];
  // Rancher Fleet installs plain manifests as a Helm release too.
  if (chartLabel || (HELM_RELEASE_ANNOTATION in annotations && controllerName !== RANCHER_FLEET))
    return { kind: 'chart-values', chartVersion: valid(chartLabel?.replace(/^cluster-autoscaler-/, '')) ?? undefined };

  const isDeclared = controllerName || isAppliedByKubectl(autoscaler) || kubeContext === undefined;
  return { kind: isDeclared ? 'manifest' : 'live-object' };
}

export const isChartInstall = ({ kind }: InstallMethod): boolean =>
  kind === 'chart-values' || kind === 'terraform-helm';

/** Server-side apply sets no annotation, and uses the field manager `kubectl`. */
const isAppliedByKubectl = ({ annotations, managers }: Autoscaler): boolean =>
  'kubectl.kubernetes.io/last-applied-configuration' in annotations || managers.includes('kubectl');

function detectTerraformMethod(autoscaler: Autoscaler): InstallMethod | undefined {
  const { managers, annotations } = autoscaler;
  // The Helm provider's field manager is its file name, such as terraform-provider-helm_v3.1.2.
  const helmManagers = managers.filter((manager) => manager.startsWith('terraform-provider-helm'));
  if (helmManagers.length > 0)
    return {
      kind: 'terraform-helm',
      setSyntax: helmManagers.every((name) => /_v[12]\./.test(name)) ? 'blocks' : 'list',
    };

  // Beside a Helm release, any other Terraform manager only patches some fields.
  if (HELM_RELEASE_ANNOTATION in annotations || !managers.some((name) => /terraform|hashicorp/i.test(name)))
    return undefined;
  // kubernetes_deployment writes as `HashiCorp`, and kubernetes_manifest as `Terraform`.
  const isTypedResource = managers.includes('HashiCorp') && !isAppliedByKubectl(autoscaler);
  return { kind: isTypedResource ? 'terraform-deployment' : 'terraform-manifest' };
}
