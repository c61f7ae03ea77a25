// Generated repositories. Half of the unrelated files are YAML, and a tenth each HCL and JSON.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildUnrelatedDeployment } from '../sandbox/cluster/install.ts';
import { formatAutoscalerManifest } from '../sandbox/git/gitops.ts';
import { formatManifests } from '../src/app/enrolment/manifests.ts';
import { createArray } from './measure.ts';

export type Files = [path: string, content: string][];

const formatHelmRelease = (clusterName: string): string => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: cluster-autoscaler, namespace: kube-system }
spec:
  chart:
    spec: { chart: cluster-autoscaler, version: 9.46.6 }
  values:
    awsRegion: eu-west-1
    autoDiscovery: { clusterName: ${clusterName} }
`;

const formatTerraformRelease = (clusterName: string): string => `resource "helm_release" "${clusterName}" {
  name    = "cluster-autoscaler"
  chart   = "cluster-autoscaler"
  version = "9.46.6"
  set = [
    { name = "awsRegion", value = "eu-west-1" },
    { name = "autoDiscovery.clusterName", value = "${clusterName}" },
  ]
}
`;

/** The files that declare one cluster's outdated autoscaler, by form. */
export const CLUSTER_FILE_BUILDERS = {
  'Flux and Kustomize': (name: string): Files => [
    [`flux/${name}/kustomization.yaml`, 'resources: [release.yaml]\n'],
    [`flux/${name}/release.yaml`, formatHelmRelease(name)],
  ],
  Flux: (name: string): Files => [[`releases/${name}/release.yaml`, formatHelmRelease(name)]],
  manifests: (name: string): Files => [
    [`manifests/${name}/autoscaler.yaml`, formatAutoscalerManifest({ image: 'v1.34.5' })],
  ],
  'umbrella charts': (name: string): Files => [
    [
      `charts/${name}/Chart.yaml`,
      `name: ${name}\ndependencies:\n  - { name: cluster-autoscaler, version: 9.46.6, repository: 'https://charts.example.com' }\n`,
    ],
    [
      `charts/${name}/values-prod.yaml`,
      `cluster-autoscaler:\n  awsRegion: eu-west-1\n  autoDiscovery: { clusterName: ${name} }\n`,
    ],
  ],
  Terraform: (name: string): Files => [[`terraform/${name}/main.tf`, formatTerraformRelease(name)]],
};

function buildApplicationFiles(index: number): Files {
  const directory = `apps/team-${index % 40}/app-${index}`;
  const manifest = formatManifests([buildUnrelatedDeployment(`app-${index}`)]);
  return [
    [`${directory}/kustomization.yaml`, 'resources: [web.yaml, worker.yaml, job.yaml, cron.yaml]\n'],
    ...['web', 'worker', 'job', 'cron'].map((name): Files[number] => [`${directory}/${name}.yaml`, manifest]),
    [`${directory}/main.tf`, 'resource "aws_s3_bucket" "data" {\n  bucket = "data"\n}\n'.repeat(20)],
    [`${directory}/dashboard.json`, JSON.stringify(createArray(100, (id) => ({ id, title: 'Latency' })))],
    [`${directory}/main.go`, 'package main\n'.repeat(200)],
    [`${directory}/README.md`, 'Documentation.\n'.repeat(100)],
    [`${directory}/notes.txt`, 'Notes.\n'],
  ];
}

export const buildUnrelatedFiles = (fileCount: number): Files =>
  createArray(fileCount / 10, buildApplicationFiles).flat();

export function writeRepository(root: string, files: Files): void {
  for (const [path, content] of [['.git/HEAD', ''], ...files] satisfies Files) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}
