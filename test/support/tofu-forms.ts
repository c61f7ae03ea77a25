// One configuration of each Terraform form, complete enough for OpenTofu to plan it.
import { listChartRules } from './chart.ts';

export const IMAGE = 'registry.k8s.io/autoscaling/cluster-autoscaler';

const buildRelease = (body, version = '"9.46.6"') => `resource "helm_release" "this" {
  name       = "ca"
  repository = "https://kubernetes.github.io/autoscaler"
  chart      = "cluster-autoscaler" # upstream
  version    = ${version} # pinned
  ${body}
}
`;
const buildSetBlock = (name, value) => `set {\nname = "${name}"\nvalue = "${value}"\n}\n`;
const buildDynamicBlock = (type, entries) =>
  `dynamic "${type}" {\nfor_each = ${entries}\ncontent {\nname = ${type}.value.name\nvalue = ${type}.value.value\n}\n}\n`;
const declareVariables = (defaults) =>
  Object.entries(defaults)
    .map(([name, value]) => `variable "${name}" {\ndefault = ${value}\n}\n`)
    .join('');
export const TAG_MODULE =
  declareVariables({ tag: '"v1.31.0"', chart: '"9.46.6"', name: '"prod"' }) +
  buildRelease(
    'values = [jsonencode({ autoDiscovery = { clusterName = var.name }, awsRegion = "eu-west-1", image = { tag = var.tag } })]',
    'var.chart',
  );
const REFERENCE_RULES = listChartRules('9.46.6');

// These pass their inputs to the chart as the public modules do.
const BLUEPRINTS =
  declareVariables({ enable_cluster_autoscaler: false, cluster_autoscaler: '{}' }) +
  buildRelease(
    `values = try(var.cluster_autoscaler.values, [])
  ${buildDynamicBlock(
    'set',
    `concat([
    { name = "awsRegion", value = "eu-west-1" },
    { name = "autoDiscovery.clusterName", value = "prod" },
    { name = "image.tag", value = OVERRIDE },
  ], try(var.cluster_autoscaler.set, []))`,
  )}${buildDynamicBlock('set_sensitive', 'try(var.cluster_autoscaler.set_sensitive, [])')}`,
    'try(var.cluster_autoscaler.chart_version, "9.35.0")',
  );
const LABLABS =
  declareVariables({ helm_chart_version: '"9.19.1"', settings: '{}', values: '""' }) +
  buildRelease(
    `values = ["{ awsRegion: eu-west-1, autoDiscovery: { clusterName: prod } }", var.values]
  set = [for name, value in var.settings : { name = name, value = value }]`,
    'var.helm_chart_version',
  );
const buildBlueprintsCall = (version, options) => `module "addons" {
  source = "aws-ia/eks-blueprints-addons/aws"
  version = "${version}"

  enable_cluster_autoscaler = true
  ${options}
}
`;

export const FORMS = {
  'set blocks': {
    helmProviderMajor: 2,
    files: {
      'main.tf': buildRelease(
        [
          ['autoDiscovery.clusterName', 'prod'],
          ['extraArgs.parallel-drain', true],
          ['extraArgs.max-empty-bulk-delete', 5],
        ]
          .map(([name, value]) => `\n${buildSetBlock(name, value)}`)
          .join(''),
        '"9.35.0"',
      ),
    },
  },
  'a set list over a heredoc': {
    files: {
      'main.tf': buildRelease(`values = [<<-EOT
    awsRegion: eu-west-1
    image:
      tag: v1.20.0
    extraArgs:
      parallel-drain: true
      max-empty-bulk-delete: \${2 + 3}
    EOT
  ]
  set = [
    { name = "autoDiscovery.clusterName", value = "prod" }, # discovery
    { name = "image.tag", value = "v1.31.0" } # the winner
  ]`),
    },
  },
  'yamlencode and a map by minor': {
    files: {
      'main.tf': `${declareVariables({ cluster_version: '"1.35"' })}locals {
  tags = {
    "1.30" = "v1.30.4" # old
    "1.31" = "v1.31.0"
  }
}
${buildRelease(`values = [yamlencode({
    awsRegion = "eu-west-1"
    autoDiscovery = { clusterName = "prod" }
    image = { tag = lookup(local.tags, var.cluster_version, "v1.31.0") }
    extraArgs = {
      v = 2 # verbosity
      max-empty-bulk-delete = 5 # nodes
    }
  })]`)}`,
    },
  },
  'templatefile and tfvars': {
    files: {
      'main.tf':
        declareVariables({ chart: '"9.19.1"' }) +
        buildRelease(
          'values = [templatefile("${path.module}/values.tftpl", { name = "prod", debug = true })]',
          'var.chart',
        ),
      'terraform.tfvars': 'chart = "9.46.6"\n',
      'values.tftpl':
        'awsRegion: eu-west-1\nautoDiscovery:\n  clusterName: ${name}\n%{ if debug ~}\nreplicaCount: 2\n%{ endif ~}\n',
    },
  },
  'one of the two environments that call a module': {
    root: 'prod',
    otherRoot: 'dev',
    files: {
      'modules/autoscaler/main.tf': TAG_MODULE,
      'prod/main.tf': 'module "autoscaler" {\nsource = "../modules/autoscaler"\n}\n',
      'dev/main.tf': 'module "autoscaler" {\nsource = "../modules/autoscaler"\nname = "dev"\n}\n',
    },
  },
  'kubernetes_deployment with its RBAC': {
    files: {
      'main.tf': `resource "kubernetes_cluster_role_v1" "this" {
  metadata { name = "cluster-autoscaler" }
  ${REFERENCE_RULES.map(({ apiGroups, resources, verbs }) => `rule {\napi_groups = ${JSON.stringify(apiGroups)}\nresources = ${JSON.stringify(resources)}\nverbs = ${JSON.stringify(verbs)}\n}`).join('\n')}
}
resource "kubernetes_cluster_role_binding_v1" "this" {
  metadata { name = "cluster-autoscaler" }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind = "ClusterRole"
    name = kubernetes_cluster_role_v1.this.metadata[0].name
  }
  subject {
    kind = "ServiceAccount"
    name = "ca"
    namespace = "kube-system"
  }
}
resource "kubernetes_deployment_v1" "this" {
  metadata {
    name = "cluster-autoscaler"
    namespace = "kube-system"
  }
  spec {
    template {
      metadata {}
      spec {
        service_account_name = "ca"
        container {
          name = "cluster-autoscaler"
          image = "k8s.gcr.io/autoscaling/cluster-autoscaler:v1.31.0"
          command = ["./cluster-autoscaler", "--cloud-provider=aws", "--max-empty-bulk-delete=5", "--parallel-drain=true"]
          env {
            name = "AWS_REGION"
            value = "eu-west-1"
          }
        }
      }
    }
  }
}
`,
    },
  },
  kubectl_manifest: {
    files: {
      'main.tf': `locals { tag = "v1.31.0" }
resource "kubectl_manifest" "this" {
  yaml_body = <<-YAML
    kind: Deployment
    metadata: { name: cluster-autoscaler, namespace: kube-system }
    spec:
      template:
        spec:
          containers:
            - name: cluster-autoscaler
              image: ${IMAGE}:\${local.tag}
              env: [{ name: AWS_REGION, value: eu-west-1 }]
              command:
                - ./cluster-autoscaler
                - --parallel-drain=true
                - --cloud-provider=aws
  YAML
}
`,
    },
  },
  'eks-blueprints-addons 1.21': {
    helmProviderMajor: 2,
    publicModule: BLUEPRINTS.replace('OVERRIDE', '"v1.32.1"'),
    files: {
      'main.tf': buildBlueprintsCall(
        '1.21.1',
        'cluster_autoscaler = {\nset = [{ name = "image.tag", value = "v1.35.2" }]\n}',
      ),
    },
  },
  'eks-blueprints-addons 1.22': {
    helmProviderMajor: 2,
    publicModule: BLUEPRINTS.replace('OVERRIDE', 'try(var.cluster_autoscaler.image_tag_override, "v1.32.1")'),
    files: { 'main.tf': buildBlueprintsCall('~> 1.22', '') },
  },
  lablabs: {
    publicModule: LABLABS,
    files: {
      'main.tf': 'module "autoscaler" {\nsource = "lablabs/eks-cluster-autoscaler/aws"\nversion = "3.1.0"\n}\n',
    },
  },
};
