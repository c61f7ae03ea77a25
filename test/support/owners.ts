// The tools that own a Deployment. Each keeps a source, edits it as a printed fix instructs, and applies it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { parseManifests } from '../../sandbox/cluster/handle.ts';
import { buildAutoscalerObjects, UPSTREAM } from '../../sandbox/cluster/install.ts';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { formatManifests } from '../../src/app/enrolment/manifests.ts';

const TAG = 'v1.31.5';
const FLAGS = { 'max-empty-bulk-delete': '5', 'expendable-pods-priority-cutoff': '0' };

/** The ServiceAccount, the RBAC and the Deployment of an install that has every fault that a fix is printed for. */
const buildObjects = (flags, metadata = {}) =>
  buildAutoscalerObjects({
    image: TAG,
    flags: formatFlags(flags),
    omittedResources: ['deviceclasses'],
    container: { env: undefined },
    spec: { strategy: { type: 'Recreate' } },
    metadata,
  })
    .slice(1)
    .map((object) => JSON.parse(JSON.stringify(object)));

const formatFlags = (flags) => Object.entries(flags).map(([name, value]) => `--${name}=${value}`);

/** Flags are edited manually, so this follows the instruction in the fix's comment. */
function editFlags(flags, fix) {
  const removedName = /(?:Delete |delete --)([\w-]+) (?:from extraArgs|and set|in the container)/.exec(fix)?.[1];
  const [, name, value] = /set --([\w-]+)=(\S+) in the container/.exec(fix) ?? [];
  delete flags[removedName];
  if (name) flags[name] = value;
}

function writeFile({ directory }, name, content) {
  mkdirSync(dirname(join(directory, name)), { recursive: true });
  writeFileSync(join(directory, name), content);
}

export function createLiveObjectOwner(workspace) {
  const flags = { ...FLAGS };
  return {
    install: () =>
      workspace.runScript(`kubectl create --context ${workspace.context} -f -`, formatManifests(buildObjects(flags))),
    applyFix(fix) {
      const deletions = formatFlags(flags).map((flag) => `-e '/- ${flag}$/d'`);
      editFlags(flags, fix);
      const items = formatFlags(flags).map((flag) => `\\n\\1${flag}`);
      const editor = `sed -i ${deletions.join(' ')} -e 's/^\\(.*\\)--cloud-provider=aws$/&${items.join('')}/' "$1"`;
      writeFile(workspace, 'editor.sh', editor);
      return workspace.runScript(`export KUBE_EDITOR='bash editor.sh'\n${fix}`);
    },
  };
}

/** `applyManifests` receives the output of Kustomize, which merges each fix into the manifests. */
function createManifestOwner(workspace, applyManifests, metadata = {}) {
  const flags = { ...FLAGS };
  const [patches, addedObjects] = [[], []];
  async function applySource() {
    writeFile(workspace, 'base/objects.yaml', formatManifests([...buildObjects(flags, metadata), ...addedObjects]));
    writeFile(workspace, 'base/kustomization.yaml', dump({ resources: ['objects.yaml'], patches }));
    await applyManifests(await workspace.runScript('kubectl kustomize base'));
  }
  return {
    install: applySource,
    async applyFix(fix) {
      if (fix.includes('| kubectl apply')) return workspace.runScript(fix);
      editFlags(flags, fix);
      const documents = fix.split(/^ *\n/m).flatMap(parseManifests);
      const { apiVersion, kind, metadata: deploymentRef } = buildObjects(flags).at(-1);
      for (const { spec, items = [] } of documents) {
        if (spec) patches.push({ patch: dump({ apiVersion, kind, metadata: deploymentRef, spec }) });
        addedObjects.push(...items);
      }
      await applySource();
    },
  };
}

const createKubectlApplier = (workspace, options) => (manifests) =>
  workspace.runScript(`kubectl apply --context ${workspace.context} ${options} -f -`, manifests);

export const createKubectlOwner = (options) => (workspace) =>
  createManifestOwner(workspace, createKubectlApplier(workspace, options));

/** No controller runs offline, so kubectl applies the commit with the controller's field manager and label. */
export const createFluxOwner = (workspace) =>
  createManifestOwner(
    workspace,
    createKubectlApplier(workspace, '--server-side --force-conflicts --field-manager kustomize-controller'),
    { labels: { 'kustomize.toolkit.fluxcd.io/name': 'infra' } },
  );

/** Writes a chart that reads the same value names as the upstream chart of `version`. */
function writeChart(workspace, version) {
  const objects = buildObjects({}, { labels: { 'helm.sh/chart': `cluster-autoscaler-${version}` } });
  const { spec } = objects.at(-1);
  const [container] = spec.template.spec.containers;
  const expressions = [];
  const insertExpression = (expression) => `EXPRESSION_${expressions.push(expression) - 1}`;
  spec.replicas = insertExpression('{{ .Values.replicaCount }}');
  spec.strategy = insertExpression('{{ toJson .Values.updateStrategy }}');
  container.image = insertExpression('"{{ .Values.image.repository }}:{{ .Values.image.tag }}"');
  container.env = insertExpression('[{{ with .Values.awsRegion }}{ name: AWS_REGION, value: {{ . }} }{{ end }}]');
  container.command = insertExpression(
    '[./cluster-autoscaler, --cloud-provider=aws{{ range $name, $value := .Values.extraArgs }}, --{{ $name }}={{ $value }}{{ end }}]',
  );
  const template = formatManifests(objects).replace(/EXPRESSION_(\d)/g, (_, index) => expressions[index]);
  writeFile(workspace, 'chart/Chart.yaml', dump({ apiVersion: 'v2', name: 'cluster-autoscaler', version }));
  writeFile(workspace, 'chart/values.yaml', dump({ replicaCount: 1, image: { repository: UPSTREAM, tag: TAG } }));
  writeFile(workspace, 'chart/templates/objects.yaml', template);
  if (version !== OLD_CHART)
    writeFile(
      workspace,
      'chart/templates/extra.yaml',
      '{{ range .Values.extraObjects }}\n---\n{{ toYaml . }}\n{{ end }}',
    );
}

/** The version that eks-blueprints-addons installs. It has no `extraObjects`. */
export const OLD_CHART = '9.35.0';
export const NEW_CHART = '9.53.0';

const formatBaseValues = (extraArgs) => dump({ updateStrategy: { type: 'Recreate' }, extraArgs });

/** `applyChart` receives the release's arguments. Each fix becomes one more values file. */
function createChartOwner(workspace, version, applyChart) {
  const flags = { ...FLAGS };
  const fixes = [];
  writeChart(workspace, version);
  function applySource() {
    const valuesFiles = [formatBaseValues(flags), ...fixes].map((values, index) => {
      writeFile(workspace, `values-${index}.yaml`, values);
      return `--values values-${index}.yaml`;
    });
    return applyChart(`ca ./chart --namespace kube-system ${valuesFiles.join(' ')}`);
  }
  return {
    install: applySource,
    async applyFix(fix) {
      if (fix.includes('| kubectl apply')) return workspace.runScript(fix);
      fixes.push(fix);
      editFlags(flags, fix);
      await applySource();
    },
  };
}

export const createHelmOwner = (version) => (workspace) =>
  createChartOwner(workspace, version, (release) =>
    workspace.runScript(`helm upgrade --install ${release} --kube-context ${workspace.context}`),
  );

/** Like Argo CD, this renders the chart and applies the result. */
export function createArgoOwner(workspace) {
  const applyManifests = createKubectlApplier(
    workspace,
    '--server-side --force-conflicts --field-manager argocd-controller',
  );
  return createChartOwner(workspace, NEW_CHART, async (release) =>
    applyManifests(await workspace.runScript(`helm template ${release}`)),
  );
}

/** Returns a function that applies a configuration. `-plugin-dir` keeps OpenTofu from contacting a registry. */
function createTofuApplier(workspace, helmProviderMajor = 3) {
  const pluginOptions = ['opentofu', 'helm-provider-2'].map((name) => `-plugin-dir=${getToolPath(name, '../plugins')}`);
  const providers = `terraform {
    required_providers {
      helm       = { source = "registry.terraform.io/hashicorp/helm", version = "~> ${helmProviderMajor}.0" }
      kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
    }
  }`;
  return (configuration) => {
    writeFile(workspace, 'main.tf', `${providers}\n${configuration}`);
    return workspace.runScript(`
      export CHECKPOINT_DISABLE=1 KUBE_CONFIG_PATH=$KUBECONFIG KUBE_CTX=${workspace.context}
      [ -d .terraform ] || ${getToolPath('opentofu', 'tofu')} init -no-color ${pluginOptions.join(' ')}
      ${getToolPath('opentofu', 'tofu')} apply -no-color -auto-approve`);
  };
}

/** Appends the `resource` blocks of `fix` to `resources`, and returns the remaining text. */
const extractResources = (fix, resources) =>
  fix.replace(/^( *)resource "[^]*?^\1\}\n?/gm, (resource) => (resources.push(resource), ''));

const formatManifestResource = (object, index) =>
  `resource "kubernetes_manifest" "object_${index}" {\n manifest = ${JSON.stringify(object)}\n}`;

export const createHelmReleaseOwner = (helmProviderMajor) => (workspace) => {
  const applyConfiguration = createTofuApplier(workspace, helmProviderMajor);
  const flags = { ...FLAGS };
  const resources = [];
  // The tag is passed through `set`, as eks-blueprints-addons does, so a tag in `values` would have no effect.
  const setEntries = new Map([
    [
      'image.tag',
      helmProviderMajor === 2
        ? `set {\nname = "image.tag"\nvalue = "${TAG}"\n}`
        : `{ name = "image.tag", value = "${TAG}" },`,
    ],
  ]);
  writeChart(workspace, OLD_CHART);
  function applySource() {
    const entries = [...setEntries.values()].join('\n');
    return applyConfiguration(`resource "helm_release" "autoscaler" {
      name      = "ca"
      chart     = "./chart"
      namespace = "kube-system"
      wait      = false
      values    = [${JSON.stringify(formatBaseValues(flags))}]
      ${helmProviderMajor === 2 ? entries : `set = [\n${entries}\n]`}
    }\n${resources.join('\n')}`);
  }
  return {
    install: applySource,
    applyFix(fix) {
      editFlags(flags, fix);
      for (const [entry, name] of extractResources(fix, resources).matchAll(
        /(?:set )?\{\s+name += "(.+?)",?\s+value = ".*"\s+\},?/g,
      ))
        setEntries.set(name, entry);
      return applySource();
    },
  };
};

export function createKubernetesDeploymentOwner(workspace) {
  const applyConfiguration = createTofuApplier(workspace);
  const flags = { ...FLAGS };
  const resources = buildObjects(flags).slice(0, -1).map(formatManifestResource);
  const fields = {
    strategy: 'strategy {\ntype = "Recreate"\n}',
    replicas: '',
    image: `image = "${UPSTREAM}:${TAG}"`,
    env: '',
  };
  const applySource = () =>
    applyConfiguration(`resource "kubernetes_deployment" "autoscaler" {
      depends_on       = [kubernetes_manifest.object_0]
      wait_for_rollout = false
      metadata {
        namespace = "kube-system"
        name      = "cluster-autoscaler"
      }
      spec {
        ${fields.replicas}
        ${fields.strategy}
        selector { match_labels = { app = "cluster-autoscaler" } }
        template {
          metadata { labels = { app = "cluster-autoscaler" } }
          spec {
            service_account_name = "cluster-autoscaler"
            container {
              name    = "cluster-autoscaler"
              command = ${JSON.stringify(['./cluster-autoscaler', '--cloud-provider=aws', ...formatFlags(flags)])}
              ${fields.image}
              ${fields.env}
            }
          }
        }
      }
    }\n${resources.join('\n')}`);
  return {
    install: applySource,
    applyFix(fix) {
      editFlags(flags, fix);
      for (const [field] of extractResources(fix, resources).matchAll(/^( *)(?:\w+ = .*|\w+ \{$[^]*?^\1\})/gm))
        fields[/\w+/.exec(field)[0]] = field;
      return applySource();
    },
  };
}

export function createKubernetesManifestOwner(workspace) {
  const applyConfiguration = createTofuApplier(workspace);
  const resources = [];
  const owner = createManifestOwner(workspace, (manifests) =>
    applyConfiguration([...parseManifests(manifests).map(formatManifestResource), ...resources].join('\n')),
  );
  return {
    ...owner,
    applyFix: (fix) => owner.applyFix(extractResources(fix, resources)),
  };
}
