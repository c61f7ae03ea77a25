import { describe, expect } from 'vitest';
import { buildQueryError } from '../../sandbox/aws/responses.ts';
import { AMAZON_Q_ENDPOINT } from '../../sandbox/aws/topic.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { SLACK_SECRET_ARN, startSlack } from '../../sandbox/slack.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { addClusters, TOPIC_ARN } from '../support/fleet.ts';
import { addOutdatedCluster } from '../support/rollouts.ts';
import { sendDigests, test as base } from '../support/sandbox.ts';

const test = base.extend({
  async slack({ sandbox }, use) {
    using slack = await startSlack(sandbox);
    await sandbox.configure({ alertTopicArn: TOPIC_ARN, slackWebhookSecretArn: SLACK_SECRET_ARN });
    await use(slack);
  },
});

const runNextSweep = (sandbox) => (advanceClock(HOUR_MS), sandbox.runSweep());
const listSubjects = (sandbox, slack) => [
  sandbox.aws.alerts.map(({ Subject }) => Subject),
  slack.messages.map((text) => text.split('\n')[0]),
];

test('a rollback goes out at once, and every other change in the digest of the next drift check', async ({
  sandbox,
  slack,
}) => {
  const chatMessages = sandbox.aws.topic.addSubscription('https', AMAZON_Q_ENDPOINT);
  addClusters(sandbox, 21, { autoscaler: 'hotfix' });
  addOutdatedCluster(sandbox, 'panics');
  const subjects = ['Cluster Autoscaler on prod: rolled-back (crash-loop)'];
  await sandbox.runSweep();
  expect(listSubjects(sandbox, slack)).toEqual([subjects, subjects]);

  await runNextSweep(sandbox);
  await runNextSweep(sandbox);
  subjects.push('Cluster Autoscaler: 21 clusters changed');
  expect(listSubjects(sandbox, slack)).toEqual([subjects, subjects]);
  const { content, ...envelope } = JSON.parse(chatMessages[1]);
  for (const text of [slack.messages[1], content.description])
    expect([text.match(/^blocked \(custom-image\) {2}arn:/gm).length, text.match(/```/g).length]).toEqual([21, 2]);
  expect(envelope).toMatchObject({ version: '1.0', source: 'custom' });
  expect([content.title, content.description.length <= 8000, content.description.endsWith('status\n```')]).toEqual([
    subjects[1],
    true,
    true,
  ]);
});

test('a digest does not report an update that has since been rolled back', async ({ sandbox, slack }) => {
  await sandbox.configure({ slackWebhookSecretArn: SLACK_SECRET_ARN, bakeMinutes: 5 });
  addOutdatedCluster(sandbox, 'crashes-late');
  await sandbox.runSweep();
  await sendDigests(sandbox);
  expect(listSubjects(sandbox, slack)[1]).toEqual(['Cluster Autoscaler on prod: rolled-back (crash-loop)']);
});

test("a pod's log mentions no one", async ({ sandbox, slack }) => {
  const chatMessages = sandbox.aws.topic.addSubscription('https', AMAZON_Q_ENDPOINT);
  addOutdatedCluster(sandbox, 'panics');
  sandbox.traffic.injectFault({ action: 'GET pods/log' }, { status: 200, body: 'panic: ``` <!channel> <@U123> @here' });
  await sandbox.runSweep();
  for (const text of [slack.messages[0], JSON.parse(chatMessages[0]).content.description]) {
    expect(text).toContain('&lt;!channel&gt;');
    expect([text.match(/[<>]|@\w/g), text.match(/```/g).length]).toEqual([null, 2]);
  }
});

test.for([
  ['throttled is retried', { status: 429, headers: { 'retry-after': '5' } }, 1],
  ['rejected waits for the next drift check', { status: 410, body: 'channel_is_archived' }, 0],
])('a digest that is %s', async ([, response, expectedCount], { sandbox, slack }) => {
  sandbox.addCluster({ version: '1.34', autoscaler: 'hotfix' });
  await sandbox.runSweep();
  sandbox.traffic.injectFault({ service: 'slack' }, response, 1);
  await runNextSweep(sandbox);
  expect(slack.messages).toHaveLength(expectedCount);
  await runNextSweep(sandbox);
  expect([slack.messages.length, sandbox.aws.alerts.length]).toEqual([1, 1]);
});

describe("a topic's subscriptions", () => {
  const PAGER_ENDPOINT = 'https://pager.example.com/events';
  const PLAIN_TEXT = expect.stringMatching(/^[^{].*\nCluster: arn:/s);
  const AMAZON_Q_FORMAT = expect.stringMatching(/^\{.*"source": "custom".*Cluster: arn:/s);

  test.for([
    ['text', { hasAmazonQ: false }, PLAIN_TEXT],
    ['the format of Amazon Q, if it is subscribed', { hasAmazonQ: true }, AMAZON_Q_FORMAT],
    ['the format of Amazon Q, if the listing is denied', { hasAmazonQ: true, isListingDenied: true }, AMAZON_Q_FORMAT],
  ])(
    'receive each alert that their filter matches once, as %s',
    async ([, { hasAmazonQ, isListingDenied }, expected], { sandbox }) => {
      await sandbox.configure({ alertTopicArn: TOPIC_ARN });
      const { addSubscription } = sandbox.aws.topic;
      // Fills the first page of the listing.
      for (let index = 0; index < 100; index++) addSubscription('email', `user${index}@example.com`);
      const matching = [
        addSubscription('email', 'platform@example.com'),
        addSubscription('https', PAGER_ENDPOINT, { severity: ['error'], status: ['rolled-back'] }),
        ...(hasAmazonQ ? [addSubscription('https', AMAZON_Q_ENDPOINT, { severity: ['error'] })] : []),
      ];
      const filteredOut = addSubscription('https', PAGER_ENDPOINT, { severity: ['info'] });
      if (isListingDenied)
        sandbox.traffic.injectFault({ action: 'ListSubscriptionsByTopic' }, buildQueryError(403, 'AuthorizationError'));
      addOutdatedCluster(sandbox, 'panics');
      await sandbox.runSweep();
      expect([filteredOut, ...matching]).toEqual([[], ...matching.map(() => [expected])]);
    },
  );
});
