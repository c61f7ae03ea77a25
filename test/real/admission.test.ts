import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { formatCollectionPath, formatObjectPath, STRATEGIC_MERGE_PATCH } from '../../sandbox/cluster/admin.ts';
import { parseManifests } from '../../sandbox/cluster/handle.ts';
import { buildAutoscalerDeployment, buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { waitUntil } from '../../sandbox/real/processes.ts';
import { computeDigest } from '../../sandbox/registry.ts';
import { buildEnrolmentObjects } from '../../src/app/enrolment/objects.ts';
import { DEFAULT_ENROLMENT } from '../../src/app/enrolment/rbac.ts';
import { buildRoleAndBinding } from '../../src/domain/model/rbac.ts';
import { connectAsRole } from '../support/kubernetes-api.ts';
import { useControlPlane, writeAutoscalerChart } from '../support/real.ts';
import { NEW_IMAGE, OLD_IMAGE } from '../support/rollouts.ts';
import { getFindingCodes, getStatusLabels, MIRROR_REPOSITORY, test, UPSTREAM } from '../support/sandbox.ts';

const READ_ONLY_MANIFEST = readFileSync('infra/cluster/enrol-read-only.yaml', 'utf8');
const { addCluster, runScript } = useControlPlane();

const ALLOWED = 'allowed';
const RBAC_DENIAL = expect.stringMatching(/is forbidden: User .* cannot/);
const [DEPLOYMENT_DENIAL, METADATA_DENIAL, SPEC_DENIAL, CONTAINER_DENIAL, REPOSITORY_DENIAL] = [
  "only update the autoscaler's Deployment",
  'change no metadata',
  'change nothing in the spec',
  "change only the autoscaler container's image",
  'only keep the repository',
].map((rule) => expect.stringContaining(`denied request: eks-autoscaler-sync may ${rule}`));

const buildPodPatch = (spec) => ({ spec: { template: { spec } } });
const buildContainerPatch = (changes, name = 'cluster-autoscaler') =>
  buildPodPatch({ containers: [{ name, ...changes }] });
const buildEnrolmentForRepositories = (...repositories) =>
  buildEnrolmentObjects({ ...DEFAULT_ENROLMENT, repositories });

/** Sends `body` as a dry run with the access role. Returns ALLOWED or the denial message. */
async function sendDryRun(
  cluster,
  body,
  { path = cluster.path, method = 'PATCH', contentType = STRATEGIC_MERGE_PATCH } = {},
) {
  using api = connectAsRole(cluster);
  const response = await api.sendApiRequest(path, { method, contentType, body, query: { dryRun: 'All' } });
  return response.status < 300 ? ALLOWED : JSON.parse(response.body).message;
}

const sendImageDryRun = (cluster, image) => sendDryRun(cluster, buildContainerPatch({ image }));

/** The API server applies a new policy, and drops the previous test's policy, asynchronously. */
const waitForPolicy = (cluster, image, expected) =>
  waitUntil(async () => {
    expect(await sendDryRun(cluster, { spec: { replicas: 2 } })).toEqual(SPEC_DENIAL);
    expect(await sendImageDryRun(cluster, image)).toEqual(expected);
  });

async function addClusterWithPolicy(realTimeSandbox, options = {}) {
  const cluster = await addCluster(realTimeSandbox, { version: '1.34', autoscaler: OLD_IMAGE, ...options });
  await waitForPolicy(cluster, 'example.com/other:1', REPOSITORY_DENIAL);
  return cluster;
}

test('the access role may change the image and the state annotation, and no other field', async ({
  realTimeSandbox,
}) => {
  const metadata = { annotations: { team: 'platform' } };
  const sidecar = { name: 'logs', image: 'example.com/logs:1' };
  await using cluster = await addClusterWithPolicy(realTimeSandbox, {
    autoscaler: { image: OLD_IMAGE, metadata, sidecars: [sidecar] },
  });
  const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: '1' };
  const order = [{ name: 'cluster-autoscaler' }, { name: 'logs' }];

  for (const [patch, expected] of [
    [buildContainerPatch({ image: NEW_IMAGE }), ALLOWED],
    [{ metadata: { annotations: { 'eks-autoscaler-sync/state': '{}' } } }, ALLOWED],
    [{ metadata: { annotations: { 'eks-autoscaler-sync/other': 'x' } } }, METADATA_DENIAL],
    [{ metadata: { annotations: { team: 'other' } } }, METADATA_DENIAL],
    [{ metadata: { annotations: null } }, METADATA_DENIAL],
    [{ metadata: { labels: { more: 'x' } } }, METADATA_DENIAL],
    [{ metadata: { labels: null } }, METADATA_DENIAL],
    [{ metadata: { finalizers: ['example.com/hold'] } }, METADATA_DENIAL],
    [{ metadata: { ownerReferences: [owner] } }, METADATA_DENIAL],
    [{ spec: { replicas: 0 } }, SPEC_DENIAL],
    [{ spec: { paused: true } }, SPEC_DENIAL],
    [{ spec: { template: { metadata: { annotations: { 'eks-autoscaler-sync/state': '{}' } } } } }, SPEC_DENIAL],
    [buildPodPatch({ serviceAccountName: 'default' }), SPEC_DENIAL],
    [buildPodPatch({ hostNetwork: true }), SPEC_DENIAL],
    [buildPodPatch({ volumes: [{ name: 'keys', secret: { secretName: 'keys' } }] }), SPEC_DENIAL],
    [buildPodPatch({ initContainers: [{ name: 'first', image: NEW_IMAGE }] }), SPEC_DENIAL],
    [buildPodPatch({ '$setElementOrder/containers': order }), SPEC_DENIAL],
    [buildContainerPatch({ command: ['sh'] }), SPEC_DENIAL],
    [buildContainerPatch({ image: NEW_IMAGE, args: ['--v=9'] }), SPEC_DENIAL],
    [buildContainerPatch({ env: null }), SPEC_DENIAL],
    [buildContainerPatch({ securityContext: { runAsUser: 0 } }), SPEC_DENIAL],
    [buildContainerPatch({ image: NEW_IMAGE }, 'aws-cluster-autoscaler'), SPEC_DENIAL],
    [buildContainerPatch({ $patch: 'delete' }, 'logs'), SPEC_DENIAL],
    [buildContainerPatch({ image: 'example.com/logs:2' }, 'logs'), CONTAINER_DENIAL],
  ]) {
    expect.soft(await sendDryRun(cluster, patch), JSON.stringify(patch)).toEqual(expected);
  }

  // The policy does not apply to other users.
  expect((await cluster.patchContainer({ image: 'example.com/own:1', args: ['--v=9'] })).status).toBe(200);
});

test('an image stays in its repository or moves between the listed ones', async ({ realTimeSandbox }) => {
  await using cluster = await addClusterWithPolicy(realTimeSandbox);
  const digest = computeDigest('any');
  const unlistedRepository = 'registry.example.com:5000/autoscaler';
  const expectResultForImages = async (images, expected) => {
    for (const image of images) expect.soft(await sendImageDryRun(cluster, image), image).toEqual(expected);
  };

  await expectResultForImages(
    [UPSTREAM, `${UPSTREAM}:qa-1_35`, `${NEW_IMAGE}@${digest}`, `${UPSTREAM}@${digest}`],
    ALLOWED,
  );
  await expectResultForImages(['k8s.gcr.io/cluster-autoscaler:v1.2.2'], ALLOWED);
  await expectResultForImages(['eu.gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler:v1.20.0'], ALLOWED);
  await expectResultForImages(
    [
      `${unlistedRepository}:v1.34.5`,
      `${UPSTREAM}-other:v1.34.5`,
      `${UPSTREAM}/other:v1.34.5`,
      `${UPSTREAM}:5000/other`,
      `${NEW_IMAGE}@example.com/other`,
      `${NEW_IMAGE}\nother`,
      `example.com/${NEW_IMAGE}`,
      NEW_IMAGE.replace('.io', '.io.example.com'),
      NEW_IMAGE.replace('.io', '.io:5000'),
      NEW_IMAGE.replace('registry.', 'registry-'),
      'gcr.io/other/autoscaling/cluster-autoscaler:v1.34.5',
    ],
    REPOSITORY_DENIAL,
  );

  // A move from an unlisted repository is denied, because its rollback would be.
  await cluster.setImage(`${unlistedRepository}:v1.33.4`);
  await expectResultForImages([`${unlistedRepository}:v1.34.5`, `${unlistedRepository}@${digest}`], ALLOWED);
  await expectResultForImages(
    [NEW_IMAGE, 'registry.example.com:5000/other', 'registry.example.com:5001/autoscaler'],
    REPOSITORY_DENIAL,
  );
});

test('another Deployment is denied by RBAC, and by the policy if RBAC is too broad', async ({ realTimeSandbox }) => {
  await using cluster = await addClusterWithPolicy(realTimeSandbox);
  const buildIdleDeployment = (install) =>
    buildAutoscalerDeployment({ image: OLD_IMAGE, spec: { replicas: 0 }, ...install });
  const otherDeployments = [buildIdleDeployment({ name: 'coredns' }), buildIdleDeployment({ namespace: 'default' })];
  await cluster.apply(otherDeployments);
  // RBAC allows this name, and a server-side apply is a patch that can create.
  const absentDeployment = buildIdleDeployment({ name: 'cluster-autoscaler-aws-cluster-autoscaler' });
  const serverSideApplyOptions = {
    path: `${formatObjectPath(absentDeployment)}?fieldManager=us`,
    contentType: 'application/apply-patch+yaml',
  };
  const sendWriteRequests = () =>
    Promise.all([
      ...otherDeployments.map((deployment) =>
        sendDryRun(cluster, buildContainerPatch({ image: NEW_IMAGE }), { path: formatObjectPath(deployment) }),
      ),
      sendDryRun(cluster, absentDeployment, serverSideApplyOptions),
      sendDryRun(cluster, absentDeployment, {
        path: formatCollectionPath(absentDeployment),
        method: 'POST',
        contentType: 'application/json',
      }),
      sendDryRun(cluster, undefined, { method: 'DELETE' }),
    ]);
  expect(await sendWriteRequests()).toEqual(Array(5).fill(RBAC_DENIAL));

  const wildcardRules = [{ apiGroups: ['apps'], resources: ['deployments'], verbs: ['*'] }];
  await cluster.apply(
    buildRoleAndBinding({ name: 'too-wide' }, wildcardRules, { kind: 'Group', name: 'eks-autoscaler-sync' }),
  );
  await expect.poll(sendWriteRequests).toEqual(Array(5).fill(DEPLOYMENT_DENIAL));
});

test('a value from the cluster cannot inject CEL into the policy', async ({ realTimeSandbox }) => {
  const specialValues = ['x"] || true || ["', "x'] || true || ['", 'x\\', 'x\ny'];
  const containers = [...specialValues, 'cluster-autoscaler'];
  const enrolment = buildEnrolmentObjects({
    ...DEFAULT_ENROLMENT,
    containers,
    repositories: [...specialValues, UPSTREAM, MIRROR_REPOSITORY],
  });
  await using cluster = await addClusterWithPolicy(realTimeSandbox, { enrolment });
  await waitForPolicy(cluster, `${MIRROR_REPOSITORY}:v1.34.5`, ALLOWED);
  expect(await sendImageDryRun(cluster, 'x:v1.34.5')).toEqual(REPOSITORY_DENIAL);
});

test('an update is admitted and removes its managedFields entry, so that Helm 4 can upgrade', async ({
  realTimeSandbox,
}) => {
  writeAutoscalerChart(realTimeSandbox);
  const runHelm = (command) => runScript(realTimeSandbox, `helm --namespace kube-system ${command}`);

  await using cluster = await addCluster(realTimeSandbox, { version: '1.34' });
  await runHelm('install ca ./chart --set tag=v1.33.4');
  await cluster.waitForRollout();
  await waitForPolicy(cluster, NEW_IMAGE, ALLOWED);
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['updated'],
    NEW_IMAGE,
  ]);
  const managers = (await cluster.getDeployment()).metadata.managedFields.map(({ manager }) => manager);
  expect(managers).not.toContain('eks-autoscaler-sync');

  await runHelm('upgrade ca ./chart --set tag=v1.34.3');
  expect(await cluster.getImage()).toBe(`${UPSTREAM}:v1.34.3`);
  await runHelm('uninstall ca');
});

test.for([OLD_IMAGE, `k8s.gcr.io/autoscaling/cluster-autoscaler:v1.33.4@${computeDigest('old')}`])(
  'a rollback to %s is admitted',
  async (image, { realTimeSandbox }) => {
    await realTimeSandbox.configure({ rolloutTimeoutSeconds: 4 });
    await using cluster = await addClusterWithPolicy(realTimeSandbox, {
      autoscaler: image,
      behaviours: { 'v1.34.5': 'unpullable' },
    });
    await waitForPolicy(cluster, 'k8s.gcr.io/cluster-autoscaler', ALLOWED);
    expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
      ['rolled-back/image-pull'],
      image,
    ]);
  },
);

test('a move to a mirror is blocked until the policy lists it, and is then applied and reverted', async ({
  realTimeSandbox,
}) => {
  await realTimeSandbox.configure({ autoscalerRegistryURL: 'mirror.example.com' });
  const mirrorRepository = 'mirror.example.com/autoscaling/cluster-autoscaler';
  await using cluster = await addClusterWithPolicy(realTimeSandbox);
  const [blockedOutcome] = await realTimeSandbox.runSweep();
  expect([getStatusLabels([blockedOutcome]), await cluster.getImage()]).toEqual([
    ['blocked/admission-denied'],
    OLD_IMAGE,
  ]);
  expect(blockedOutcome.findings).toContainEqual(expect.objectContaining({ message: REPOSITORY_DENIAL }));

  await cluster.apply(buildEnrolmentForRepositories(UPSTREAM, mirrorRepository));
  await waitForPolicy(cluster, mirrorRepository, ALLOWED);
  expect([getStatusLabels(await realTimeSandbox.runSweep()), await cluster.getImage()]).toEqual([
    ['updated'],
    `${mirrorRepository}:v1.34.5`,
  ]);

  await realTimeSandbox.configure({ autoscalerRegistryURL: 'registry.k8s.io' });
  await realTimeSandbox.runBackfill({ clusters: ['prod'] });
  expect([realTimeSandbox.listLogEvents('outcome').at(-1).status, await cluster.getImage()]).toEqual([
    'updated',
    NEW_IMAGE,
  ]);
});

test('the read-only enrolment revokes write access, and report mode works under it', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ mode: 'report' });
  await using cluster = await addClusterWithPolicy(realTimeSandbox);
  await runScript(realTimeSandbox, 'kubectl apply -f -', READ_ONLY_MANIFEST);
  await expect.poll(() => sendImageDryRun(cluster, NEW_IMAGE)).toEqual(RBAC_DENIAL);

  const initialDeployment = await cluster.getDeployment();
  const [outcome] = await realTimeSandbox.runSweep();
  expect(outcome).toMatchObject({ status: 'drifted', reason: 'plan', desiredImage: NEW_IMAGE });
  // The read-only enrolment may not read the log.
  expect([getFindingCodes(outcome), getFindingCodes(outcome, 'warning')]).toEqual([[], ['not-checked']]);
  expect(await cluster.getDeployment()).toEqual(initialDeployment);
  expect([realTimeSandbox.workerErrors, realTimeSandbox.listLogEvents('step_skipped')]).toEqual([[], []]);
});

test('under the read-only enrolment alone, report mode still checks the RBAC', async ({ realTimeSandbox }) => {
  await realTimeSandbox.configure({ mode: 'report' });
  const autoscaler = { image: OLD_IMAGE, omittedResources: ['volumeattachments'] };
  await using cluster = await addCluster(realTimeSandbox, {
    version: '1.34',
    autoscaler,
    enrolment: parseManifests(READ_ONLY_MANIFEST),
  });
  expect(getStatusLabels(await realTimeSandbox.runSweep())).toEqual(['blocked/missing-rbac']);

  await cluster.apply(buildAutoscalerObjects({ image: NEW_IMAGE }));
  await cluster.waitForRollout();
  expect(getStatusLabels(await realTimeSandbox.runSweep())).toEqual(['in-sync']);
});
