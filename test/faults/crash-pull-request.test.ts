// A pull request is opened, merged and reverted, with a fault at each call. There are never two, and none is lost.
import { expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import {
  applyManifest,
  FLUX_METADATA,
  formatAutoscalerManifest,
  formatManifestPath,
} from '../../sandbox/git/gitops.ts';
import { PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { FAULTS, injectFault, runAtEveryCall } from '../support/faults.ts';
import { HELM_METADATA, listStates, test } from '../support/gitops.ts';
import { OLD_IMAGE } from '../support/rollouts.ts';

// The other crash tests cover the reads of the cluster and the registry.
const CALL_PATTERN = /: (?:git|secretsmanager|sqs|dynamodb PutItem|events) /;
const FAULT_NAMES = [
  'a kill before the request',
  'a kill after the request',
  'a function timeout after the request',
  'HTTP 503',
  'a lost response',
];

let runCount = 0;

/** Each run has its own cluster, path and release, and starts after every cache has expired. */
async function startRun(sandbox, repository, metadata, behaviour) {
  const [name, tag] = [`first-${++runCount}`, `v1.34.${100 + runCount}`];
  sandbox.registry.tags = [...PUBLISHED_TAGS, tag];
  sandbox.aws.eks.clusters.clear();
  for (const records of [sandbox.traffic.calls, sandbox.aws.outcomes, sandbox.lambda.logs, repository.pullRequests])
    records.length = 0;
  advanceClock(HOUR_MS);
  const autoscaler = { image: OLD_IMAGE, metadata };
  const cluster = sandbox.addCluster({ name, version: '1.34', autoscaler, behaviours: { [tag]: behaviour } });
  await repository.commitFiles({ [formatManifestPath(name)]: formatAutoscalerManifest(autoscaler) });
  await sandbox.lambda.invoke('backfill', { clusters: [name] });
  return cluster;
}

async function expectOnePullRequest(repository, cluster, expectedStates, description) {
  expect(await listStates(repository), description).toEqual(expectedStates);
  expect(await repository.getChanges(expectedStates.length), description).toEqual({
    commitCount: 1,
    paths: [formatManifestPath(cluster.name)],
  });
}

async function runRevertScenario(sandbox, repository, callName, fault) {
  const cluster = await startRun(sandbox, repository, FLUX_METADATA, 'crashes');
  using injector = injectFault(sandbox, callName, fault);
  for (const states of [['open'], ['merged', 'open']]) {
    await sandbox.drainQueues({ until: () => repository.pullRequests.length >= states.length });
    // The redelivery of a killed job must find the pull request, and not open another.
    await sandbox.drainQueues({ seconds: 160 });
    await expectOnePullRequest(repository, cluster, states, callName);
    await repository.mergePullRequest(states.length);
    await applyManifest(cluster, repository);
  }
  await sandbox.drainQueues();
  const statuses = [...new Set(sandbox.aws.outcomes.map(({ status }) => status))];
  expect([statuses, await listStates(repository), await cluster.getImage()], callName).toEqual([
    ['drifted', 'unhealthy', 'rolled-back'],
    ['merged', 'merged'],
    OLD_IMAGE,
  ]);
  return injector;
}

async function runHelmScenario(sandbox, repository, callName, fault) {
  const cluster = await startRun(sandbox, repository, HELM_METADATA, 'works');
  using injector = injectFault(sandbox, callName, fault);
  await sandbox.drainQueues();
  await expectOnePullRequest(repository, cluster, ['open'], callName);
  expect([...new Set(sandbox.aws.outcomes.map(({ status }) => status))], callName).toEqual(['updated']);
  return injector;
}

for (const [name, runScenario, callPattern] of [
  ['a merge and its revert', runRevertScenario, CALL_PATTERN],
  ['the pull request after a patch', runHelmScenario, /: git /],
]) {
  test.for(FAULT_NAMES)(`${name} tolerates %s, at every call`, async (faultName, { sandbox, github, annotate }) => {
    const repository = await github.addRepository('gitops', {});
    sandbox.functionVariables.SANDBOX_SKIP_BACKOFF_DELAYS = 'true';
    await sandbox.configure({
      gitHosts: github.gitHosts,
      source: { repository: repository.url, path: 'clusters/{name}' },
    });
    const fault = FAULTS[faultName];
    const callNames = await runAtEveryCall(sandbox, fault, callPattern, (callName = 'no fault') =>
      runScenario(sandbox, repository, callName, fault),
    );
    expect(callNames).toEqual(expect.arrayContaining([expect.stringContaining('git POST /pulls')]));
    await annotate(`${callNames.length} calls`);
  });
}
