import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';
import { buildAutoscalerObjects } from '../../sandbox/cluster/install.ts';
import { addRealCluster } from '../../sandbox/real/cluster.ts';
import { startControlPlane } from '../../sandbox/real/kubernetes.ts';
import { getToolPath } from '../../sandbox/real/tools.ts';
import { formatManifests } from '../../src/app/enrolment/manifests.ts';

/** Writes ./chart in the sandbox's directory: a Helm chart that installs the autoscaler at `.Values.tag`. */
export function writeAutoscalerChart({ directory }) {
  const [, ...objects] = buildAutoscalerObjects({ image: '{{ .Values.tag }}' });
  mkdirSync(join(directory, 'chart/templates'), { recursive: true });
  writeFileSync(join(directory, 'chart/Chart.yaml'), 'apiVersion: v2\nname: autoscaler\nversion: 1.0.0\n');
  writeFileSync(join(directory, 'chart/templates/all.yaml'), formatManifests(objects));
}

/** Starts one real control plane for a file's tests, and returns an admin's shell with kubectl and Helm 4. */
export function useControlPlane(options = {}) {
  let controlPlane;
  beforeAll(async () => void (controlPlane = await startControlPlane('1.34', options)));
  afterAll(() => controlPlane[Symbol.asyncDispose]());

  /** Writes a kubeconfig with a context per cluster ARN, as `aws eks update-kubeconfig` does. */
  function writeKubeconfig(sandbox, currentContext) {
    const config = JSON.parse(readFileSync(controlPlane.adminConfig, 'utf8'));
    const [{ context }] = config.contexts;
    config.contexts.push(...sandbox.context.eksClusters.keys().map((name) => ({ name, context })));
    // It has no credentials that the API server accepts, so every request through it fails.
    config.users.push({ name: 'other', user: { token: 'invalid' } });
    config.contexts.push({ name: 'other', context: { ...context, user: 'other' } });
    const path = join(sandbox.directory, `kubeconfig-${currentContext ?? 'admin'}`);
    writeFileSync(path, JSON.stringify({ ...config, 'current-context': currentContext ?? config['current-context'] }));
    return path;
  }

  const createShell =
    (currentContext?) =>
    async (sandbox, script, input = '') => {
      const env = {
        PATH: `${getToolPath('clients', '')}:${process.env.PATH}`,
        HOME: sandbox.directory,
        KUBECONFIG: writeKubeconfig(sandbox, currentContext),
      };
      const execution = promisify(execFile)('bash', ['-o', 'pipefail', '-ec', script], {
        env,
        cwd: sandbox.directory,
        timeout: 120_000,
      });
      execution.child.stdin.on('error', () => {}).end(input);
      return (await execution).stdout;
    };

  return {
    addCluster: (sandbox, cluster) => addRealCluster(sandbox, controlPlane, cluster),
    runScript: createShell(),
    /** Like `runScript`, but a command reaches the cluster only if it names the cluster's context. */
    runInOtherContext: createShell('other'),
  };
}
