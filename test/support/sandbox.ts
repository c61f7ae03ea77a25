import { readFileSync } from 'node:fs';
import { expect, test as base } from 'vitest';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { DIGEST_JOB } from '../../src/codecs/job.ts';
import { listUngrantedActions } from './iam.ts';

export { UPSTREAM } from '../../sandbox/cluster/install.ts';

export const ECR_HOST = '111111111111.dkr.ecr.eu-west-1.amazonaws.com';
export const MIRROR_REPOSITORY = `${ECR_HOST}/autoscaling/cluster-autoscaler`;
export const MIRROR_KEY = '111111111111/eu-west-1/autoscaling/cluster-autoscaler';

export const readSampleEvent = (name) => JSON.parse(readFileSync(`events/${name}.json`, 'utf8'));

export const createSandboxFixture =
  (options) =>
  // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern.
  async ({}, use) => {
    await using sandbox = await startSandbox(options);
    await use(sandbox);
    expect(listUngrantedActions(sandbox)).toEqual([]);
  };

/** `sandbox` skips idle time, for the handlers. `realTimeSandbox` does not, for a CLI process that polls. */
export const test = base.extend({
  sandbox: createSandboxFixture({ skipsBake: true }),
  realTimeSandbox: createSandboxFixture({ realTime: true }),
});

/** With every default setting. A bake adds 20 reconciliations to each update. */
export const testWithBake = base.extend({ sandbox: createSandboxFixture({}) });

/** Returns the Kubernetes write requests, without access reviews and dry runs. */
export const listWriteCalls = (sandbox) =>
  sandbox.traffic
    .listCalls({ service: 'kubernetes' })
    .filter(({ action, request }) => !/^GET|accessreviews/.test(action) && !request.url.searchParams.has('dryRun'));

/** Returns the image of every image patch, in order. */
export const listPatchedImages = (sandbox) =>
  listWriteCalls(sandbox).flatMap(
    ({ request }) => JSON.parse(request.body).spec?.template.spec.containers[0].image ?? [],
  );

export const getStatusLabels = (outcomes) =>
  outcomes.map(({ status, reason }) => (reason ? `${status}/${reason}` : status));

export const getFindingCodes = ({ findings }, severity = 'error') =>
  findings.filter((finding) => finding.severity === severity).map(({ code }) => code);

/** Returns the outcome of a dry-run backfill of `cluster`. */
export async function runDryRun(sandbox, cluster = 'prod') {
  const { outcomes } = await sandbox.lambda.invoke('backfill', { clusters: [cluster], dryRun: true });
  return outcomes[0];
}

/** Makes a worker send the digests, without the sweep that follows them in a drift check. */
export function sendDigests({ lambda }) {
  const attributes = { SentTimestamp: Date.now(), ApproximateReceiveCount: 1 };
  return lambda.invoke('worker', {
    Records: [{ messageId: '', receiptHandle: '', body: DIGEST_JOB, eventSourceARN: '', attributes }],
  });
}

/** Returns an environment in which a CLI process preloads the module `source`. */
export const buildPreloadEnvironment = (source) => ({
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(source)}`,
});

export const TERMINAL_ENVIRONMENT = {
  TERM: 'xterm-256color',
  ...buildPreloadEnvironment(`
    import { WriteStream } from 'node:tty';
    const { hasColors, getColorDepth } = WriteStream.prototype;
    const terminal = { isTTY: true, hasColors, getColorDepth, cursorTo() {}, clearLine() {}, moveCursor() {} };
    for (const stream of [process.stdin, process.stdout, process.stderr]) Object.assign(stream, terminal);
  `),
};
