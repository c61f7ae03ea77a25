// The API server behaviour that the product relies on. These tests run on the fake and on the real API server.
import { expect } from 'vitest';
import { MERGE_PATCH, STRATEGIC_MERGE_PATCH } from '../../sandbox/cluster/admin.ts';
import { buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import { waitUntil } from '../../sandbox/real/processes.ts';
import { buildRoleAndBinding, getServiceAccountUser } from '../../src/domain/model/rbac.ts';
import { OUTDATED_CLUSTER } from './fleet.ts';
import { connectAsRole } from './kubernetes-api.ts';
import { getStatusLabels, test, UPSTREAM } from './sandbox.ts';

const LEASE_PATH = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler';

export function defineClusterContractTests(addCluster) {
  test('accepts only a correctly signed, unexpired token for its own cluster name', async ({ realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, OUTDATED_CLUSTER);
    const statuses = [];
    for (const invalidField of [
      {},
      { name: 'other' },
      { secretAccessKey: 'wrong' },
      { signedAt: Date.now() - 16 * 60_000 },
    ]) {
      using api = connectAsRole(cluster, invalidField);
      statuses.push((await api.sendApiRequest(cluster.path)).status);
    }
    expect(statuses).toEqual([200, 401, 401, 401]);
  });

  test('grants the shipped RBAC and no more', async ({ realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, OUTDATED_CLUSTER);
    await cluster.apply([buildUnrelatedDeployment('coredns')]);
    using api = connectAsRole(cluster);
    const getHttpStatus = async (path, call) => (await api.sendApiRequest(path, call)).status;
    expect([
      await getHttpStatus('/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status'),
      await getHttpStatus('/api/v1/namespaces/kube-system/configmaps/aws-auth'),
      await getHttpStatus('/api/v1/namespaces/kube-system/secrets'),
      await getHttpStatus('/api/v1/namespaces/default/pods'),
      await getHttpStatus(cluster.path, { method: 'DELETE' }),
      await getHttpStatus(cluster.path.replace(/[\w-]+$/, 'coredns'), {
        method: 'PATCH',
        contentType: MERGE_PATCH,
        body: {},
      }),
    ]).toEqual([200, 403, 403, 403, 403, 403]);
  });

  test('evaluates access reviews by wildcards, groups, names and namespaces', async ({ realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, { version: '1.34' });
    const rules = [
      { apiGroups: ['*'], resources: ['*/status'], verbs: ['get'] },
      { apiGroups: ['batch'], resources: ['jobs'], resourceNames: ['one'], verbs: ['*'] },
    ];
    await cluster.apply(
      buildRoleAndBinding({ name: 'some', namespace: 'default' }, rules, {
        kind: 'Group',
        name: 'system:serviceaccounts:ops',
      }),
    );
    const isAllowed = async (attributes, namespace = 'ops') => {
      const spec = {
        ...getServiceAccountUser(namespace, 'x'),
        resourceAttributes: { group: 'batch', resource: 'jobs', verb: 'get', namespace: 'default', ...attributes },
      };
      return (await cluster.admin('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).body.status
        .allowed;
    };
    await waitUntil(async () => expect(await isAllowed({ name: 'one' })).toBe(true));
    const attributeSets = [{ subresource: 'status' }, {}, { name: 'two' }, { name: 'one', namespace: undefined }];
    expect(
      await Promise.all([
        ...attributeSets.map((attributes) => isAllowed(attributes)),
        isAllowed({ name: 'one' }, 'dev'),
      ]),
    ).toEqual([true, false, false, false, false]);
  });

  test('lists Deployments as a paged table with their images', async ({ realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, OUTDATED_CLUSTER);
    await cluster.apply([buildUnrelatedDeployment('x'), buildUnrelatedDeployment('y')]);
    using api = connectAsRole(cluster);
    const call = { accept: 'application/json;as=Table;v=v1;g=meta.k8s.io', query: { limit: 2, includeObject: 'None' } };
    const { rows, metadata } = JSON.parse((await api.sendApiRequest('/apis/apps/v1/deployments', call)).body);
    expect([rows.length, Boolean(metadata.continue), rows[0].object]).toEqual([2, true, null]);
    expect(rows[0].cells.toSpliced(1, 4)).toEqual([
      'cluster-autoscaler',
      'cluster-autoscaler',
      `${UPSTREAM}:v1.33.4`,
      'app=cluster-autoscaler',
    ]);
  });

  test('rejects a stale resourceVersion or a failed JSON patch test, and does not persist a dry run', async ({
    realTimeSandbox,
  }) => {
    await using cluster = await addCluster(realTimeSandbox, OUTDATED_CLUSTER);
    const initialMetadata = (await cluster.getDeployment()).metadata;
    const annotationPatch = { metadata: { annotations: { note: 'x' } } };
    expect(
      (await cluster.admin('PATCH', `${cluster.path}?dryRun=All`, annotationPatch, STRATEGIC_MERGE_PATCH)).status,
    ).toBe(200);
    expect((await cluster.getDeployment()).metadata.generation).toBe(initialMetadata.generation);
    expect((await cluster.patch(annotationPatch)).body.metadata.generation).toBe(initialMetadata.generation + 1);
    expect((await cluster.patch({ metadata: { resourceVersion: initialMetadata.resourceVersion } })).status).toBe(409);
    const failingPatch = [{ op: 'test', path: '/metadata/name', value: 'other' }];
    expect((await cluster.admin('PATCH', cluster.path, failingPatch, 'application/json-patch+json')).status).toBe(422);
  });

  test('keeps the old pod while a new one cannot start, and copies annotations to the ReplicaSet', async ({
    realTimeSandbox,
  }) => {
    await using cluster = await addCluster(realTimeSandbox, {
      ...OUTDATED_CLUSTER,
      behaviours: { 'v1.34.5': 'unpullable' },
    });
    await cluster.setImage('v1.34.5');
    await cluster.patch({ metadata: { annotations: { note: 'x' } } });
    await waitUntil(async () => {
      expect((await cluster.getDeployment()).status).toMatchObject({
        replicas: 2,
        updatedReplicas: 1,
        availableReplicas: 1,
      });
      const { items } = (
        await cluster.admin(
          'GET',
          '/apis/apps/v1/namespaces/kube-system/replicasets?labelSelector=app in (cluster-autoscaler)',
        )
      ).body;
      const annotatedReplicaSets = items.filter(({ metadata }) => metadata.annotations?.note);
      expect(annotatedReplicaSets.map(({ spec }) => spec.template.spec.containers[0].image)).toContain(
        `${UPSTREAM}:v1.34.5`,
      );
    });
  });

  test('reports each container run, and replaces an evicted pod with one of a new name', async ({
    realTimeSandbox,
  }) => {
    await using cluster = await addCluster(realTimeSandbox, OUTDATED_CLUSTER);
    const [original] = await cluster.listPods();
    await cluster.restartContainers();
    const timestamp = expect.stringMatching(/^\d{4}-.*Z$/);
    await waitUntil(async () => {
      const [{ status }] = await cluster.listPods();
      const { startedAt } = original.status.containerStatuses[0].state.running;
      expect(status.containerStatuses[0]).toMatchObject({
        restartCount: 1,
        state: { running: { startedAt: timestamp } },
        lastState: { terminated: { startedAt, finishedAt: timestamp, exitCode: 255, reason: 'Error' } },
      });
    });

    await cluster.evictPods();
    await waitUntil(async () => {
      const [{ metadata }] = await cluster.listPods();
      const { spec } = (await cluster.admin('GET', LEASE_PATH)).body;
      expect(metadata.name).not.toBe(original.metadata.name);
      expect(spec.holderIdentity).toBe(metadata.name);
      expect(Date.parse(spec.renewTime)).toBeGreaterThan(Date.parse(spec.acquireTime));
    });
  });

  test('is updated by the handlers, and keeps its sidecar unchanged', async ({ realTimeSandbox }) => {
    await using cluster = await addCluster(realTimeSandbox, {
      ...OUTDATED_CLUSTER,
      autoscaler: { image: 'v1.33.4', sidecars: [{ name: 'logs', image: 'example.com/logs:1' }] },
    });
    const { spec } = structuredClone(await cluster.getDeployment());
    expect(getStatusLabels(await realTimeSandbox.runSweep())).toEqual(['updated']);
    spec.template.spec.containers[1].image = `${UPSTREAM}:v1.34.5`;
    expect((await cluster.getDeployment()).spec).toEqual(spec);
  });
}
