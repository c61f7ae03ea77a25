import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { getNonStepFindings, getResults, PENDING_SCALE_UP, repeatPassed, useScalingCluster } from '../support/drill.ts';
import { test } from '../support/sandbox.ts';

const addCluster = useScalingCluster();

// The SDK's provider chain runs a failing credential_process twice.
const PROCESS_RUNS_PER_REFRESH = 2;
const REFRESH_ATTEMPTS_PER_REQUEST = 4;

/** Starts a drill with a credential_process whose credentials expire after 2 s. */
function startDrill(sandbox) {
  const environment = sandbox.buildAwsEnvironment('admin');
  const [scriptPath, outagePath, failureLogPath] = ['credentials.sh', 'outage', 'failure'].map(
    (name) => `${sandbox.directory}/${name}`,
  );
  const credentials = JSON.stringify({
    Version: 1,
    AccessKeyId: environment.AWS_ACCESS_KEY_ID,
    SecretAccessKey: environment.AWS_SECRET_ACCESS_KEY,
    SessionToken: environment.AWS_SESSION_TOKEN,
    Expiration: "'$(date -u -d '+2 seconds' +%FT%TZ)'",
  });
  writeFileSync(
    scriptPath,
    `if [ -e ${outagePath} ]; then echo >> ${failureLogPath}; exit 1; fi\necho '${credentials}'`,
  );
  writeFileSync(environment.AWS_CONFIG_FILE, `[default]\ncredential_process = /bin/sh ${scriptPath}\n`);
  const env = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined, AWS_SESSION_TOKEN: undefined };
  writeFileSync(failureLogPath, '');
  const drillProcess = sandbox.runCli(['drill', 'prod', '--yes', '--json'], { env });
  let stderr = '';
  drillProcess.child.stderr.on('data', (chunk) => (stderr += chunk));
  return {
    drillProcess,
    getStderr: () => stderr,
    startOutage: () => writeFileSync(outagePath, ''),
    endOutage: () => rmSync(outagePath),
    getFailureCount: () => readFileSync(failureLogPath).length,
  };
}

const waitForValue = (getValue) => expect.poll(getValue, { timeout: 60_000 });

test('continues after a transient credential refresh error', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, {
    faults: ['never-scales-down'],
    flags: ['--scale-down-delay-after-add=1h'],
  });
  const { drillProcess, startOutage, endOutage, getFailureCount, getStderr } = startDrill(realTimeSandbox);
  await waitForValue(getStderr).toContain('Step 2');
  startOutage();
  cluster.expireLastToken();
  await waitForValue(getFailureCount).toBeGreaterThan(PROCESS_RUNS_PER_REFRESH);
  endOutage();
  cluster.faults.clear();
  expect([getResults(await drillProcess), await cluster.listDrillObjectNames()]).toEqual([[0, ...repeatPassed(2)], []]);
});

test('retries the cleanup until the credentials are valid again', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const { drillProcess, startOutage, endOutage, getFailureCount, getStderr } = startDrill(realTimeSandbox);
  await cluster.waitForDrillPod('ordinary');
  startOutage();
  cluster.expireLastToken();
  await waitForValue(getStderr).toContain('Cleaning up');
  // Waits until the first request of the cleanup has exhausted its refresh attempts.
  await waitForValue(getFailureCount).toBeGreaterThan(2 * REFRESH_ATTEMPTS_PER_REQUEST * PROCESS_RUNS_PER_REFRESH);
  endOutage();
  expect([getResults(await drillProcess), await cluster.listDrillObjectNames()]).toEqual([[1, 'inconclusive'], []]);
});

test('prints the cleanup command if the credentials remain invalid', async ({ realTimeSandbox }) => {
  await using cluster = await addCluster(realTimeSandbox, PENDING_SCALE_UP);
  const { drillProcess, startOutage } = startDrill(realTimeSandbox);
  const { namespace } = (await cluster.waitForDrillPod('ordinary')).metadata;
  startOutage();
  cluster.expireLastToken();
  const result = await drillProcess;
  expect(getResults(result)).toEqual([1, 'inconclusive']);
  expect(getNonStepFindings(result)).toMatchObject([
    {
      message: expect.stringContaining(
        `The cleanup of ${namespace} failed. The AWS profile default has a credential_process`,
      ),
      fix: expect.stringMatching(new RegExp(`^kubectl delete --context \\S+ namespace ${namespace}$`)),
    },
  ]);
});
