import { describe, expect } from 'vitest';
import { computeSignature } from '../../sandbox/aws/token.ts';
import { createCertificate } from '../../sandbox/certificate.ts';
import { buildAutoscalerObjects, buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import { createEksToken } from '../../src/adapters/aws/eks-token.ts';
import { getStatusLabels, runDryRun, test, UPSTREAM } from '../support/sandbox.ts';

const addCluster = (sandbox, install = {}, options = {}) =>
  sandbox.addCluster({ version: '1.34', autoscaler: { image: 'v1.33.4', ...install }, ...options });

describe('autoscaler discovery', () => {
  test.for([
    [
      'finds it in any namespace and under any name',
      { namespace: 'scaling', name: 'nodes', container: { name: 'main' } },
    ],
    [
      'finds it after a sidecar container',
      { sidecars: [{ name: 'proxy', image: 'example.com/proxy:1', args: ['--to', 'cluster-autoscaler'] }] },
    ],
    [
      'finds it in a shell wrapper',
      {
        container: {
          command: ['/bin/sh', '-ec'],
          args: ['echo start\nexec /cluster-autoscaler \\\n --cloud-provider=aws'],
        },
      },
    ],
    [
      "finds it when it uses the image's entry point",
      { container: { command: undefined, args: ['--cloud-provider=aws'] } },
    ],
  ])('%s', async ([, install], { realTimeSandbox }) => {
    addCluster(realTimeSandbox, install);
    const { stdout } = await realTimeSandbox.runCli(['plan', '--json']);
    expect(JSON.parse(stdout)).toMatchObject([{ reason: 'plan', desiredImage: `${UPSTREAM}:v1.34.5` }]);
  });

  test('ignores Deployments with similar names, images or commands', async ({ sandbox }) => {
    await sandbox.addCluster({ version: '1.34' }).apply([
      buildUnrelatedDeployment('dns-autoscaler', {
        image: 'registry.k8s.io/cpa/cluster-proportional-autoscaler:1.8',
        command: ['/cluster-proportional-autoscaler'],
      }),
      buildUnrelatedDeployment('vpa', { image: 'registry.k8s.io/autoscaling/vpa-recommender:1.2.0' }),
      buildUnrelatedDeployment('cluster-autoscaler-overprovisioner', { image: 'registry.k8s.io/pause:3.9' }),
      buildUnrelatedDeployment('for-another-cluster', {
        image: `${UPSTREAM}:v1.31.5`,
        command: ['/cluster-autoscaler', '--cloud-provider', 'clusterapi'],
      }),
    ]);
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['skipped/no-autoscaler']);
  });

  test('downloads none of the other Deployments', async ({ sandbox }) => {
    await addCluster(sandbox).apply(
      Array.from({ length: 600 }, (_, index) => buildUnrelatedDeployment(`app-${index}`)),
    );
    let responseBodies = '';
    sandbox.traffic.intercept(async (_call, proceed) => {
      const response = await proceed();
      responseBodies += JSON.stringify(response.body);
      return response;
    });
    expect((await runDryRun(sandbox)).reason).toBe('plan');
    expect(responseBodies).toContain('app-599');
    expect(responseBodies).not.toContain('SETTING_');
  });

  test('blocks on two autoscalers until `deployment` selects one', async ({ sandbox }) => {
    const cluster = addCluster(sandbox);
    await cluster.apply(
      buildAutoscalerObjects({ image: 'v1.33.4', name: 'second', flags: ['--write-status-configmap=false'] }),
    );
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['blocked/ambiguous']);
    await sandbox.configure({ deployment: 'kube-system/cluster-autoscaler' });
    expect((await runDryRun(sandbox)).reason).toBe('plan');
  });

  test('skips an autoscaler with no replicas', async ({ sandbox }) => {
    addCluster(sandbox, { spec: { replicas: 0 } });
    expect(getStatusLabels(await sandbox.runSweep())).toEqual(['skipped/scaled-to-zero']);
  });
});

describe('the connection', () => {
  test('sends no token to a server with an untrusted certificate, even with NODE_TLS_REJECT_UNAUTHORIZED=0', async ({
    sandbox,
  }) => {
    sandbox.functionVariables.NODE_TLS_REJECT_UNAUTHORIZED = '0';
    sandbox.functionVariables.NODE_NO_WARNINGS = '1';
    addCluster(sandbox).describeOverrides = { certificateAuthority: { data: btoa((await createCertificate()).cert) } };
    expect(await runDryRun(sandbox)).toMatchObject({
      reason: 'unreachable',
      message: expect.stringContaining('certificate'),
    });
    expect(sandbox.traffic.listCalls({ service: 'kubernetes' })).toEqual([]);
  });

  test('trusts every certificate authority in the bundle during a rotation', async ({ sandbox }) => {
    const cluster = addCluster(sandbox);
    const bundle = `${(await createCertificate()).cert}\n${atob(cluster.describe().certificateAuthority.data)}`;
    cluster.describeOverrides = { certificateAuthority: { data: btoa(bundle) } };
    expect((await runDryRun(sandbox)).reason).toBe('plan');
  });

  test("uses a token whose signature matches a known vector, as does the sandbox's check", async () => {
    const credentials = { accessKeyId: 'TESTKEY', secretAccessKey: 'test-secret', sessionToken: 'test/session+token=' };
    const token = await createEksToken(
      { name: 'demo', region: 'us-west-2' },
      credentials,
      Date.parse('2027-01-04T12:00:00Z'),
    );
    const url = new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());
    const expectedSignature = 'f7eeaa4ba4a6e5417a395ba7fa2eda2f546afbb2624ec8633df1a33ffd8f39cc';
    expect([url.searchParams.get('X-Amz-Signature'), computeSignature(url, 'demo', 'test-secret')]).toEqual([
      expectedSignature,
      expectedSignature,
    ]);
  });
});
