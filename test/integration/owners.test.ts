import { describe, expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { getStatusLabels, listPatchedImages, listWriteCalls, test, UPSTREAM } from '../support/sandbox.ts';

const [OLD_IMAGE, NEW_IMAGE] = [`${UPSTREAM}:v1.33.4`, `${UPSTREAM}:v1.34.5`];
const STATE_ANNOTATION = 'eks-autoscaler-sync/state';
const HELM_METADATA = {
  annotations: { 'meta.helm.sh/release-name': 'ca' },
  labels: { 'app.kubernetes.io/instance': 'ca' },
};
const ARGO_CD_METADATA = {
  annotations: { 'argocd.argoproj.io/tracking-id': 'addons:apps/Deployment:kube-system/cluster-autoscaler' },
};

const addCluster = (sandbox, metadata = {}) =>
  sandbox.addCluster({ version: '1.34', autoscaler: { image: OLD_IMAGE, metadata } });

describe('a Deployment that a controller owns', () => {
  test('is not patched, and the fix has the change to commit', async ({ sandbox }) => {
    addCluster(sandbox, ARGO_CD_METADATA);
    const [outcome] = await sandbox.runSweep();
    expect(outcome).toMatchObject({
      status: 'drifted',
      reason: 'gitops-managed',
      desiredImage: NEW_IMAGE,
      message: expect.stringContaining('Argo CD application addons'),
    });
    expect(outcome.findings.find(({ code }) => code === 'gitops-managed').fix).toContain('v1.34.5');
    expect(sandbox.traffic.listCalls({ action: 'PATCH deployments' })).toEqual([]);
  });

  test('is written under `allowGitOpsWrites`', async ({ sandbox }) => {
    await sandbox.configure({ allowGitOpsWrites: true });
    addCluster(sandbox, ARGO_CD_METADATA);
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['updated']);
  });
});

test("Helm's Deployment is written, with no managedFields entry of the service, and the fix has the chart values", async ({
  sandbox,
}) => {
  const cluster = addCluster(sandbox, HELM_METADATA);
  const [outcome] = await sandbox.runSweep();
  expect(outcome.findings.find(({ code }) => code === 'change-at-source').fix).toBe(
    `# Set these chart values, and delete any --set or parameter that overrides them:\nimage:\n  repository: ${UPSTREAM}\n  tag: v1.34.5`,
  );
  expect((await cluster.getDeployment()).metadata.managedFields).toEqual([{ manager: 'admin' }]);
});

describe('after an external change of the managed image', () => {
  async function revertManagedImage(sandbox, { removesAnnotation = false } = {}) {
    const cluster = addCluster(sandbox, HELM_METADATA);
    await sandbox.runSweep();
    await cluster.setImage(OLD_IMAGE);
    if (removesAnnotation) await cluster.patch({ metadata: { annotations: { [STATE_ANNOTATION]: null } } });
    advanceClock(HOUR_MS);
    return cluster;
  }

  test.for([false, true])(
    'the schedule reports it and waits a day (annotation removed: %s)',
    async (removesAnnotation, { sandbox }) => {
      await revertManagedImage(sandbox, { removesAnnotation });
      const writeCount = listWriteCalls(sandbox).length;
      const [outcome] = await sandbox.runSweep();
      expect(outcome).toMatchObject({
        reason: 'reverted',
        message: expect.stringMatching(/:image-tag pins .*:mode pauses/),
        findings: [{ code: 'change-at-source' }],
      });
      advanceClock(22 * HOUR_MS);
      await sandbox.runSweep();
      expect(listWriteCalls(sandbox)).toHaveLength(writeCount);
      advanceClock(HOUR_MS);
      expect(getStatusLabels(await sandbox.runSweep())).toEqual(['updated']);
    },
  );

  test('other triggers do not wait', async ({ sandbox }) => {
    await revertManagedImage(sandbox);
    await sandbox.runBackfill({ clusters: ['prod'] });
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, NEW_IMAGE]);
  });

  test('the schedule does not wait if the external image is unhealthy', async ({ sandbox }) => {
    (await revertManagedImage(sandbox)).behaviours['v1.33.4'] = 'hangs';
    await sandbox.runSweep();
    expect(listPatchedImages(sandbox)).toEqual([NEW_IMAGE, NEW_IMAGE]);
  });
});

describe('a state annotation', () => {
  test.for([
    ['that is truncated', '{"version":1,"phase":"verifying"', /not valid JSON/],
    ['that lacks a field', '{"version":1}', /updatedAt: /],
    ['from a newer release', '{"version":2}', /newer release/],
    ['that is oversized', `"${'x'.repeat(40_000)}"`, /longer than 32768/],
    ['that is deeply nested', `${'['.repeat(15_000)}${']'.repeat(15_000)}`, /cannot be read/],
  ])(
    '%s blocks the update, and the message has the command that removes it',
    async ([, state, expectedCause], { sandbox }) => {
      addCluster(sandbox, { annotations: { [STATE_ANNOTATION]: state } });
      const [{ reason, message }] = await sandbox.runSweep();
      expect([reason, listWriteCalls(sandbox)]).toEqual(['unreadable-state', []]);
      expect(message).toMatch(expectedCause);
      expect(message).toContain(
        `kubectl annotate --context arn:aws:eks:eu-west-1:111111111111:cluster/prod --namespace kube-system deployment/cluster-autoscaler ${STATE_ANNOTATION}-`,
      );
    },
  );
});

test('the managedFields entry is removed although a controller moves it after each patch', async ({ sandbox }) => {
  const cluster = sandbox.addCluster({ version: '1.34', autoscaler: 'v1.33.4' });
  let removalCount = 0;
  sandbox.traffic.intercept(async ({ request }, proceed) => {
    const isFirstAttempt =
      request.headers['content-type'] === 'application/json-patch+json' && removalCount++ % 2 === 0;
    if (!isFirstAttempt) return proceed();
    await cluster.patch({ metadata: { labels: { revision: String(removalCount) } } });
    return { status: 422, body: { message: 'The test operation failed.' } };
  });
  await sandbox.runSweep();
  const { managedFields = [] } = (await cluster.getDeployment()).metadata;
  expect(removalCount).toBeGreaterThan(1);
  expect(managedFields.map(({ manager }) => manager)).not.toContain('eks-autoscaler-sync');
});
