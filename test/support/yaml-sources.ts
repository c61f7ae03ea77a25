// Fixtures of the YAML forms. In a fixture, `«old|new»` marks an expected edit.
import { expect } from 'vitest';
import { listChartRules } from './chart.ts';
import { bumpFiles, checkFiles } from './sources.ts';

export const REPOSITORY = 'registry.k8s.io/autoscaling/cluster-autoscaler';
export const TAG_EDIT = '«v1.32.7|v1.35.2»';
export const VERSION_EDIT = '«9.46.6|9.54.0»';
export const [UNSUPPORTED, SHARED] = ['blocked/unsupported-source', 'blocked/shared-source'];

export const resolveMarkers = (files, side) =>
  Object.fromEntries(
    Object.entries(files).map(([path, content]) => [
      path,
      content.replace(/«([^|»]*)\|([^»]*)»/g, side === 'before' ? '$1' : '$2'),
    ]),
  );

/** A line that starts with the end of a marker belongs to the text after it. */
export const indentText = (text, width) => text.replace(/^(?!»?$)/gm, ' '.repeat(width));

/** Asserts that `bump` makes exactly the marked edits, and that `check` fails before them and passes after them. */
export async function expectEdits(files, options) {
  const [before, after] = ['before', 'after'].map((side) => resolveMarkers(files, side));
  const { edited, outcomes } = await bumpFiles(before, options);
  expect(edited, outcomes.map(({ message }) => message).join('\n')).toEqual(
    Object.fromEntries(Object.entries(after).filter(([path, content]) => content !== before[path])),
  );
  expect(new Set(await checkFiles(before, options))).not.toEqual(new Set(['in-sync']));
  expect(new Set(await checkFiles(after, options))).toEqual(new Set(['in-sync']));
}

/** Asserts that `bump` edits nothing, and that `check` finds the declaration and does not pass it. */
export async function expectRefusal(files, expectedLabel = UNSUPPORTED, options = {}) {
  const before = resolveMarkers(files, 'before');
  const { labels, edited } = await bumpFiles(before, options);
  expect({ labels, edited }).toEqual({ labels: [expectedLabel], edited: {} });
  expect(await checkFiles(before, options)).toEqual([expect.stringMatching(/^(?:blocked|drifted)\//)]);
}

/** `container` holds the lines of the container after its image. */
export const buildDeployment = ({
  image = `${REPOSITORY}:${TAG_EDIT}`,
  container = 'command: [./cluster-autoscaler, --cloud-provider=aws]',
} = {}) => `apiVersion: apps/v1
kind: Deployment
metadata: { name: cluster-autoscaler, namespace: kube-system }
spec:
  template:
    spec:
      serviceAccountName: cluster-autoscaler
      containers:
        - name: cluster-autoscaler
          image: ${image}
          env: [{ name: AWS_REGION, value: eu-west-1 }]
${indentText(container, 10)}
`;

/** With the rules of the chart `chartVersion`. */
export const buildRbac = (chartVersion = '9.54.0') => `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: cluster-autoscaler }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler }
subjects: [{ kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: cluster-autoscaler }
rules:
${listChartRules(chartVersion)
  .map((rule) => `  - ${JSON.stringify(rule)}\n`)
  .join('')}`;

export const VALUES = 'autoDiscovery: { clusterName: prod }\nawsRegion: eu-west-1\n';

/** `spec` holds the lines of the release's spec after its chart. */
export const buildFluxRelease = (spec, version = VERSION_EDIT) => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: cluster-autoscaler, namespace: kube-system }
spec:
  chart:
    spec:
      chart: cluster-autoscaler
      version: ${version}
${indentText(spec, 2)}`;

/** `helm` holds the lines of the source's `helm` field. */
export const buildApplication = (helm, version = VERSION_EDIT) => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: { name: cluster-autoscaler }
spec:
  destination: { namespace: kube-system }
  source:
    chart: cluster-autoscaler
    targetRevision: ${version}
    helm:
${indentText(helm, 6)}`;
