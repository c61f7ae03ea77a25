// Restores what an earlier commit stored. See the README.md of each directory test/fixtures/stored-*.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { startGitHost } from '../../sandbox/git/host.ts';
import { convertToStoredFile } from '../../sandbox/git/repository.ts';
import { SLACK_SECRET_ARN, startSlack } from '../../sandbox/slack.ts';
import { DAY_MS, MINUTE_MS } from '../../src/util/time.ts';

const D2720AF_FIXTURES = 'test/fixtures/stored-d2720af';

export const readD2720afFixture = (name) => JSON.parse(readFileSync(`${D2720AF_FIXTURES}/${name}.json`, 'utf8'));

export const parseRecord = (item) => JSON.parse(item.record.S);

/** Shifts every ISO timestamp, epoch millisecond value and `expiresAt` attribute in `fixture` by `offsetMs`. */
export const shiftTimestamps = (fixture, offsetMs) =>
  JSON.parse(
    JSON.stringify(fixture)
      .replace(/(?<=:)\d{13}\b/g, (epochMs) => String(Number(epochMs) + offsetMs))
      .replace(/(?<="expiresAt":\{"N":")\d+/g, (seconds) => String(Number(seconds) + Math.round(offsetMs / 1000)))
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => new Date(Date.parse(time) + offsetMs).toISOString()),
  );

export async function putItems(sandbox, items) {
  for (const Item of items) expect(await sandbox.aws.table.callAction('PutItem', { Item })).toEqual({});
}

export const replayPatch = (cluster, { image, annotation }) =>
  cluster.patch({
    ...(annotation && { metadata: { annotations: { 'eks-autoscaler-sync/state': annotation } } }),
    ...(image && { spec: { template: { spec: { containers: [{ name: 'cluster-autoscaler', image }] } } } }),
  });

/** Shifts `snapshot` so that it starts within the next minute. Its maintenance windows need whole minutes. */
function shiftSnapshot(snapshot) {
  const offsetMs = Math.ceil((Date.now() - snapshot.startedAt) / MINUTE_MS) * MINUTE_MS;
  const shiftTimeOfDay = (time) =>
    new Date(Date.parse(`1970-01-01T${time}Z`) + (offsetMs % DAY_MS)).toISOString().slice(11, 16);
  const shifted = shiftTimestamps(snapshot, offsetMs);
  shifted.config.maintenanceWindows &&= shifted.config.maintenanceWindows.map(({ start, end }) => ({
    start: shiftTimeOfDay(start),
    end: shiftTimeOfDay(end),
  }));
  return shifted;
}

async function restoreRepository(host, { commits, branches, pullRequests }) {
  const repository = await host.addRepository('gitops', {});
  for (const { parentSha, files, ...commit } of commits) {
    const parent = repository.commits.get(parentSha);
    const entries = Object.entries(files).map(([path, content]) => [path, convertToStoredFile(content)]);
    repository.commits.set(commit.sha, { ...commit, parent, tree: new Map([...(parent?.tree ?? []), ...entries]) });
  }
  for (const [branch, sha] of Object.entries(branches)) repository.branches.set(branch, repository.commits.get(sha));
  for (const { finalSha, ...pullRequest } of pullRequests)
    repository.pullRequests.push({ ...pullRequest, finalHead: repository.commits.get(finalSha) });
  return repository;
}

/** Closes `server` when the current test finishes. */
function registerServer(server) {
  onTestFinished(() => server[Symbol.dispose]());
  return server;
}

/**
 * Replays a snapshot of d2720af with its original timing, and returns its first cluster, its repository and its Slack
 * webhook. `behaviours` and `mutateImage` apply to every cluster. `losesTable` omits the table's items and the messages.
 */
export async function restoreSnapshot(
  sandbox,
  name,
  { behaviours, mutateImage, losesTable, provider = 'github' } = {},
) {
  const captured = readD2720afFixture(`snapshots/${name}`);
  const host = captured.repository && registerServer(await startGitHost(sandbox, provider));
  const slack =
    captured.config.slackWebhookSecretArn === SLACK_SECRET_ARN ? registerServer(await startSlack(sandbox)) : undefined;
  const snapshot = shiftSnapshot(
    host ? JSON.parse(JSON.stringify(captured).replace(/http:\/\/127\.0\.0\.1:\d+/g, host.url)) : captured,
  );
  const config = { ...snapshot.config, ...(host && { gitHosts: host.gitHosts }) };
  await sandbox.configure(config);
  advanceClock(snapshot.startedAt - Date.now());

  const events = [];
  const clusters = snapshot.clusters.map(({ options, updates, patches }) => {
    const cluster = sandbox.addCluster({ ...options, behaviours: behaviours ?? options.behaviours });
    cluster.mutateImage = mutateImage;
    cluster.updates.push(...updates);
    events.push(...patches.map((patch) => ({ at: patch.at, replay: () => replayPatch(cluster, patch) })));
    return cluster;
  });
  for (const [index, { at, queueName, ...message }] of (losesTable ? [] : snapshot.messages).entries()) {
    const input = { ...message, MessageDeduplicationId: `restored-${index}` };
    events.push({ at, replay: () => sandbox.aws.queues.callAction('SendMessage', queueName, input) });
  }
  for (const { at, replay } of events.toSorted((a, b) => a.at - b.at)) {
    advanceClock(at - Date.now());
    await replay();
  }
  advanceClock(snapshot.capturedAt - Date.now());
  await putItems(sandbox, losesTable ? [] : snapshot.items);

  const repository = host && (await restoreRepository(host, snapshot.repository));
  return { snapshot, cluster: clusters[0], repository, slack };
}
