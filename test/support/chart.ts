// A small chart that behaves like a version of the upstream chart wherever `bump` depends on it. It imports nothing from
// src/, so that Helm's rendering of it is an independent oracle.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import gte from 'semver/functions/gte.js';

const DEFAULT_TAGS = {
  '9.0.0': 'v1.18.1',
  '9.5.0': 'v1.20.0',
  '9.10.0': 'v1.21.0',
  '9.10.8': 'v1.21.1',
  '9.14.0': 'v1.23.0',
  '9.25.0': 'v1.24.0',
  '9.28.0': 'v1.26.2',
  '9.29.0': 'v1.27.1',
  '9.29.1': 'v1.27.2',
  '9.34.0': 'v1.28.2',
  '9.35.0': 'v1.29.0',
  '9.37.0': 'v1.30.0',
  '9.38.0': 'v1.31.0',
  '9.45.0': 'v1.32.0',
  '9.47.0': 'v1.33.0',
  '9.52.0': 'v1.34.1',
  '9.53.0': 'v1.34.2',
  '9.55.1': 'v1.35.0',
};
const DEFAULT_REGISTRIES = {
  '9.0.0': 'us.gcr.io/k8s-artifacts-prod',
  '9.8.0': 'k8s.gcr.io',
  '9.24.0': 'registry.k8s.io',
};

const READ_VERBS = 'get list watch';
// The first chart version, the API group, the resources and the verbs.
const RULES = [
  ['9.0.0', '', 'nodes', `${READ_VERBS} update`],
  ['9.0.0', '', 'pods services replicationcontrollers persistentvolumes persistentvolumeclaims', READ_VERBS],
  ['9.0.0', '', 'pods/eviction', 'create'],
  ['9.0.0', '', 'events', 'create patch'],
  ['9.0.0', '', 'configmaps', `${READ_VERBS} create update delete`],
  ['9.0.0', 'policy', 'poddisruptionbudgets', READ_VERBS],
  ['9.0.0', 'apps', 'daemonsets replicasets statefulsets', READ_VERBS],
  ['9.0.0', 'batch', 'jobs', READ_VERBS],
  ['9.0.0', 'coordination.k8s.io', 'leases', 'create get update'],
  ['9.0.0', 'storage.k8s.io', 'storageclasses csinodes', READ_VERBS],
  ['9.10.1', 'storage.k8s.io', 'csidrivers csistoragecapacities', READ_VERBS],
  ['9.10.5', '', 'namespaces', READ_VERBS],
  ['9.46.3', 'storage.k8s.io', 'volumeattachments', READ_VERBS],
  ['9.54.0', 'resource.k8s.io', 'resourceclaims resourceslices deviceclasses', READ_VERBS],
];

export const listChartRules = (version) =>
  RULES.filter(([firstVersion]) => gte(version, firstVersion)).map(([, group, resources, verbs]) => ({
    apiGroups: [group],
    resources: resources.split(' '),
    verbs: verbs.split(' '),
  }));

/** Writes the chart `cluster-autoscaler`, with its Chart.yaml directly in `directory`. Returns `directory`. */
export function writeChart(directory, version) {
  const selectDefault = (history) => Object.entries(history).findLast(([first]) => gte(version, first))[1];
  const includeSince = (firstVersion, text) => (gte(version, firstVersion) ? text : '');
  const values = {
    cloudProvider: 'aws',
    awsRegion: gte(version, '9.46.4') ? '' : 'us-east-1',
    priorityClassName: includeSince('9.11.0', 'system-cluster-critical'),
    replicaCount: 1,
    image: {
      repository: `${selectDefault(DEFAULT_REGISTRIES)}/autoscaling/cluster-autoscaler`,
      tag: selectDefault(DEFAULT_TAGS),
    },
    autoDiscovery: { clusterName: null },
    autoscalingGroups: [],
    extraArgs: { logtostderr: true, stderrthreshold: 'info', v: 4 },
    podDisruptionBudget: { maxUnavailable: 1 },
    rbac: { create: true, serviceAccount: { name: '' } },
  };
  const template = `{{- $container := .Values.nameOverride | default (print .Values.cloudProvider "-cluster-autoscaler") }}
{{- $name := .Values.fullnameOverride | default (ternary $container (print .Release.Name "-" $container) (eq $container .Release.Name)) }}
{{- $account := .Values.rbac.serviceAccount.name | default $name }}
{{- $region := ${gte(version, '9.46.6') ? 'tpl .Values.awsRegion .' : '.Values.awsRegion'} }}
{{- if or .Values.autoDiscovery.clusterName .Values.autoscalingGroups }}
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ $name }}, namespace: {{ .Release.Namespace }} }
spec:
  replicas: {{ .Values.replicaCount }}
  template:
    spec:
      serviceAccountName: {{ $account }}
      priorityClassName: "{{ .Values.priorityClassName }}"
      containers:
        - name: {{ $container }}
          image: {{ print .Values.image.repository ":" .Values.image.tag | quote }}
          env: [{ name: AWS_REGION, value: "{{ $region }}" }]
          command:
            - ./cluster-autoscaler
            - --cloud-provider={{ .Values.cloudProvider }}
            - --namespace={{ .Release.Namespace }}
{{- range $group := .Values.autoscalingGroups }}
            - --nodes={{ list $group.minSize $group.maxSize $group.name | join ":" }}
{{- end }}
{{- with .Values.autoDiscovery.clusterName }}
            - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/{{ . }}
{{- end }}
{{- range $flag, $setting := .Values.extraArgs }}
            - --{{ $flag${includeSince('9.10.3', ' | splitList "_" | first')} }}{{ if ne (toJson $setting) "null" }}={{ $setting }}{{ end }}
{{- end }}
${includeSince('9.44.0', '{{- range $argument := .Values.customArgs }}\n            - {{ $argument }}\n{{- end }}')}
{{- end }}
{{- with .Values.podDisruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: {{ $name }} }
${includeSince('9.46.4', '{{- if and .minAvailable .maxUnavailable }}{{ fail "minAvailable excludes maxUnavailable" }}{{ end }}')}
spec:
{{- range $field, $limit := . }}
{{- if ${gte(version, '9.46.4') ? '$limit' : 'true'} }}
  {{ $field }}: {{ $limit }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $name }} }
rules:
${listChartRules(version)
  .map((rule) => `  - ${JSON.stringify(rule)}`)
  .join('\n')}
${includeSince('9.48.0', '{{- range .Values.rbac.additionalRules }}\n  - {{ toJson . }}\n{{- end }}')}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $name }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects: [{ kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace }} }]
{{- end }}
${includeSince('9.39.0', '{{- range .Values.extraObjects }}\n---\n{{ tpl (toYaml .) $ }}\n{{- end }}')}
`;
  mkdirSync(join(directory, 'templates'), { recursive: true });
  writeFileSync(join(directory, 'Chart.yaml'), `apiVersion: v2\nname: cluster-autoscaler\nversion: ${version}\n`);
  writeFileSync(join(directory, 'values.yaml'), JSON.stringify(values));
  writeFileSync(join(directory, 'templates/objects.yaml'), template);
  return directory;
}
