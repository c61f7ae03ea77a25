import { describe, expect, test } from 'vitest';
import { planDryRun } from '../../support/reconciler.ts';

const DRA_RESOURCES = ['resourceclaims', 'resourceslices', 'deviceclasses'];

/** Plans the update of an install from v1.29.5 to `tag`, on a cluster of the tag's minor. */
const runDryRunTo = (tag, install) =>
  planDryRun({
    version: /1\.\d+/.exec(tag)?.[0] ?? '1.35',
    install: { image: 'v1.29.5', ...install },
    settings: { autoscalerImageTagOverride: tag },
  });

const filterFindings = (outcome, code) => outcome.findings.filter((finding) => finding.code === code);

describe("the autoscaler's RBAC", () => {
  test.for([
    ['v1.31.5', ['volumeattachments', ...DRA_RESOURCES], [], undefined],
    ['v1.32.7', ['volumeattachments'], [], 'warning'],
    ['v1.33.4', ['volumeattachments'], [], 'error'],
    ['v1.32.7', ['csidrivers'], [], 'warning'],
    ['v1.33.4', ['csidrivers'], [], 'error'],
    ['v1.31.5', ['poddisruptionbudgets'], [], 'error'],
    ['v1.34.3', DRA_RESOURCES, [], undefined],
    ['v1.34.3', DRA_RESOURCES, ['--enable-dynamic-resource-allocation'], 'error'],
    ['v1.34.3', DRA_RESOURCES, ['--enable-dynamic-resource-allocation=false'], undefined],
    ['v1.35.0', DRA_RESOURCES, [], 'error'],
    ['v1.44.0', DRA_RESOURCES, [], 'error'],
    ['no-version-here', DRA_RESOURCES, [], 'error'],
    ['v1.35.0', ['events'], [], 'warning'],
    ['v1.35.0', ['pods/eviction'], [], 'error'],
    ['v1.35.0', ['leases'], [], 'error'],
    ['v1.35.0', ['leases'], ['--leader-elect=false'], undefined],
    ['v1.35.0', [], ['--expander=priority,random'], 'error'],
    ['v1.35.0', [], ['--enable-provisioning-requests=true'], 'error'],
  ])('for %s, without %j and with %j: %s', async ([tag, omittedResources, flags, severity]) => {
    const outcome = await runDryRunTo(tag, { omittedResources, flags });
    expect(filterFindings(outcome, 'missing-rbac').map((finding) => finding.severity)).toEqual(
      [severity].filter(Boolean),
    );
    expect(outcome.reason).toBe(severity === 'error' ? 'missing-rbac' : 'plan');
  });
});

describe('flags', () => {
  const buildShellInstall = (script) => ({
    container: { command: ['sh', '-c', `./cluster-autoscaler --cloud-provider=aws ${script}`] },
  });

  test.for([
    ['v1.33.4', { flags: ['--max-empty-bulk-delete=5'] }, /--max-scale-down-parallelism/],
    ['v1.33.4', { flags: ['--max_empty_bulk_delete', '5'] }, /--max-scale-down-parallelism/],
    ['v1.33.4', { container: { args: ['--node-autoprovisioning-enabled'] } }, /Drop/],
    ['v1.33.4', buildShellInstall('--v=$(cat /v) \\\n  "--max-empty-bulk-delete" 5'), /--max-scale-down-parallelism/],
    ['v1.32.0', { flags: ['--leader-elect=true'] }, /later patch/],
    ['v1.32.2', { flags: ['--force-delete-failed-nodes'] }, /later patch/],
    ['v1.30.7', { flags: ['--leader-elect-resource-lock', 'endpointsleases'] }, /=leases/],
    ['v1.35.0', { flags: ['--enable-dynamic-resource-allocation=false'] }, /Drop/],
    ['v1.34.3', { image: 'v1.35.2', flags: ['--max-node-startup-time=5m'] }, /added in v1.35.0/],
  ])('%s rejects %j', async ([tag, install, fix]) => {
    const outcome = await runDryRunTo(tag, install);
    expect([outcome.reason, filterFindings(outcome, 'removed-flag')]).toMatchObject([
      'removed-flag',
      [{ fix: expect.stringMatching(fix) }],
    ]);
  });

  test.for([
    ['v1.32.7', { flags: ['--max-empty-bulk-delete=5', '--leader-elect=true', '--force-delete-failed-nodes'] }],
    [
      'v1.35.0',
      {
        flags: ['--enable-dynamic-resource-allocation=true', '--leader-elect-resource-lock=leases', '--never-heard-of'],
      },
    ],
    ['v1.33.4', buildShellInstall('--v=4 # --max-empty-bulk-delete=5')],
    ['v1.33.4', buildShellInstall('--v=4; other-tool --max-empty-bulk-delete=5')],
  ])('%s accepts %j', async ([tag, install]) => {
    expect((await runDryRunTo(tag, install)).reason).toBe('plan');
  });

  test('whose default changes are information, unless they are set', async () => {
    const outcome = await runDryRunTo('v1.34.3', { flags: ['--cordon-node-before-terminating=false'] });
    expect(filterFindings(outcome, 'changed-default')).toEqual([
      {
        code: 'changed-default',
        severity: 'info',
        message: '--expander changes from random to least-waste.',
        fix: 'To keep it, pass --expander=random.',
      },
    ]);
  });
});

describe('a region', () => {
  test.for([
    ['v1.34.3', { env: [] }, undefined],
    ['v1.35.0', { env: [] }, 'error'],
    ['v1.35.0', { env: [{ name: 'AWS_REGION', value: '' }] }, 'error'],
    [
      'v1.35.0',
      { env: [{ name: 'AWS_DEFAULT_REGION', valueFrom: { configMapKeyRef: { name: 'a', key: 'b' } } }] },
      undefined,
    ],
    ['v1.35.0', { env: [], envFrom: [{ secretRef: { name: 'aws' } }] }, 'warning'],
  ])('for %s with %j: %s', async ([tag, container, severity]) => {
    expect(filterFindings(await runDryRunTo(tag, { container }), 'missing-region')[0]?.severity).toBe(severity);
  });
});

test.for([
  [{ strategy: { type: 'Recreate' } }, 'unsafe-strategy'],
  [{ strategy: { rollingUpdate: { maxSurge: 0 } } }, 'unsafe-strategy'],
  [{ strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } } }, 'unsafe-strategy'],
  [{ replicas: 2, strategy: { rollingUpdate: { maxUnavailable: '100%' } } }, 'unsafe-strategy'],
  [{ replicas: 2, strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } }, 'plan'],
  [{ strategy: { rollingUpdate: { maxSurge: '25%', maxUnavailable: '99%' } } }, 'plan'],
])('the strategy of %j gives %s', async ([spec, reason]) => {
  expect((await runDryRunTo('v1.34.3', { spec })).reason).toBe(reason);
});

test('a release without Pod Identity is blocked where the pod uses it', async () => {
  const container = { env: [{ name: 'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE', value: '/token' }] };
  expect((await runDryRunTo('v1.28.0', { image: 'v1.27.8', container })).reason).toBe('known-fault');
});
