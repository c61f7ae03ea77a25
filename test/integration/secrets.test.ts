import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { buildAwsError, buildQueryError } from '../../sandbox/aws/responses.ts';
import { advanceClock } from '../../sandbox/clock.ts';
import { FLUX_METADATA, formatAutoscalerManifest } from '../../sandbox/git/gitops.ts';
import { startGitHost } from '../../sandbox/git/host.ts';
import { PUBLISHED_TAGS, REGISTRY_TOKEN } from '../../sandbox/registry.ts';
import { SLACK_SECRET_ARN, startSlack } from '../../sandbox/slack.ts';
import { OUTDATED_CLUSTER, TOPIC_ARN } from '../support/fleet.ts';
import { MIRROR_KEY, MIRROR_REPOSITORY, runDryRun, test } from '../support/sandbox.ts';

const SERVICES = [
  'sts',
  'eks',
  'ecr',
  'registry',
  'kubernetes',
  'dynamodb',
  'events',
  'sns',
  'sqs',
  'secretsmanager',
  'git',
  'slack',
];
const REGISTRY_SECRET_ARN = 'arn:aws:secretsmanager:eu-west-1:111111111111:secret:registry';
const REGISTRY_PASSWORD = 'InventedRegistryPassword';

/** An error response that quotes the request's headers, as proxies and signature errors do. */
function buildEchoResponse(status, { service, request: { headers, url } }) {
  const headerNames = ['x-amz-security-token', 'authorization'].filter((name) => headers[name]);
  const message = `Bad request to ${url.pathname} ${headerNames.map((name) => `${name}:${headers[name]}`).join('\n')} ${JSON.stringify(headers, headerNames)}`;
  return (service === 'sts' || service === 'sns' ? buildQueryError : buildAwsError)(
    status,
    'InvalidSignatureException',
    message,
  );
}

test('no token or credential reaches a log, an outcome, an event or an error, even when servers echo them', async ({
  sandbox,
}) => {
  Object.assign(sandbox.functionVariables, {
    POWERTOOLS_LOG_LEVEL: 'TRACE',
    SANDBOX_SKIP_BACKOFF_DELAYS: 'true',
  });
  using github = await startGitHost(sandbox, 'github');
  using slack = await startSlack(sandbox);
  const autoscaler = { image: 'v1.33.4', metadata: FLUX_METADATA };
  const repository = await github.addRepository('gitops', { 'autoscaler.yaml': formatAutoscalerManifest(autoscaler) });
  sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'public-flux', autoscaler });
  sandbox.aws.secrets.set(REGISTRY_SECRET_ARN, JSON.stringify({ username: 'robot', password: REGISTRY_PASSWORD }));
  await sandbox.configure({
    gitHosts: github.gitHosts,
    registries: [{ host: sandbox.registry.url, secretArn: REGISTRY_SECRET_ARN }],
    slackWebhookSecretArn: SLACK_SECRET_ARN,
    driftCheckMinutes: 5,
    alertTopicArn: TOPIC_ARN,
    roleName: 'eks-autoscaler-sync',
    discoveryRegistryURL: '',
    overrides: [
      { match: { name: 'public*' }, discoveryRegistryURL: sandbox.registry.url },
      { match: { name: '*-flux' }, source: { repository: repository.url } },
    ],
  });
  sandbox.registry.requiresToken = true;
  sandbox.aws.ecr.repositories.set(MIRROR_KEY, PUBLISHED_TAGS);
  sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'public', behaviours: { 'v1.34.5': 'crashes' } });
  sandbox.addCluster({ ...OUTDATED_CLUSTER, name: 'mirrored', autoscaler: `${MIRROR_REPOSITORY}:v1.33.4` });

  const results = [];
  async function runEveryEntryPoint() {
    advanceClock(3_600_000);
    const recordResult = (call) =>
      call.then(
        (result) => results.push(JSON.stringify(result)),
        (error) => results.push(error.message),
      );
    await recordResult(sandbox.lambda.invoke('backfill', { all: true, dryRun: true }));
    await recordResult(
      sandbox.runCli(['plan', '--verbose', '--config', 'eks-autoscaler-sync.yaml'], {
        env: { GITHUB_TOKEN: github.token, DOCKER_CONFIG: sandbox.directory },
      }),
    );
    await recordResult(sandbox.runSweep({ seconds: 400 }));
  }
  await runEveryEntryPoint();
  for (const service of SERVICES) {
    // A new failing cluster in each iteration, so that there is a notification to publish.
    sandbox.addCluster({ ...OUTDATED_CLUSTER, name: service }).hasAccessEntry = false;
    const removeFault = sandbox.traffic.intercept((call, proceed) => {
      const isAuthenticated = call.request.headers.authorization !== undefined || service === 'slack';
      return call.service === service && isAuthenticated ? buildEchoResponse(403, call) : proceed();
    });
    await runEveryEntryPoint();
    removeFault();
  }

  const { lambda, aws, traffic, workerErrors } = sandbox;
  const requestBodies = traffic.calls
    .filter(({ action }) => /^(?:Put|Publish|SendMessage|PATCH|POST events)/.test(action))
    .map(({ request }) => request.body);
  const allOutput = JSON.stringify([
    results,
    lambda.logs,
    lambda.metrics,
    aws.outcomes,
    aws.alerts,
    workerErrors,
    slack.messages,
    repository.pullRequests.map(({ body }) => body),
    requestBodies,
  ]);
  const secrets = new Set([
    REGISTRY_TOKEN,
    REGISTRY_PASSWORD,
    slack.key,
    'secret-access-key',
    ...traffic.calls.flatMap(({ request: { headers } }) =>
      [
        headers['x-amz-security-token'] ?? [],
        /(?:Bearer |Basic |Signature=)(.*)/.exec(headers.authorization)?.[1] ?? [],
      ].flat(),
    ),
  ]);
  expect([...secrets].filter((secret) => allOutput.includes(secret))).toEqual([]);
  expect([secrets.size > 100, allOutput.includes('[redacted]')]).toEqual([true, true]);
});

test("no credential in a failed pod's log reaches an alert, the table, the annotation or an Event", async ({
  sandbox,
}) => {
  await sandbox.configure({ alertTopicArn: TOPIC_ARN });
  sandbox.addCluster({ ...OUTDATED_CLUSTER, behaviours: { 'v1.34.5': 'crashes' } });
  const credentials = ['InventedPassword1', btoa('invented:password'), 'InventedWebhookKey'];
  const [password, basic, webhookKey] = credentials;
  const log = [
    `E0104 10:00:01.000000 1 a.go:1] parse "http://svc:${password}@proxy.invalid:3128x": invalid port`,
    `E0104 10:00:01.000000 1 a.go:2] 407 with Proxy-Authorization: Basic ${basic}`,
    `F0104 10:00:01.000000 1 a.go:3] Post "https://hooks.invalid/services/T0/B0/${webhookKey}": EOF`,
  ];
  sandbox.traffic.injectFault({ action: 'GET pods/log' }, { status: 200, body: log.join('\n') });
  await sandbox.runSweep();

  const listBodies = (filter) => sandbox.traffic.listCalls(filter).map(({ request }) => request.body);
  const destinations = {
    topic: sandbox.aws.alerts,
    eventBus: sandbox.aws.outcomes,
    log: sandbox.lambda.logs,
    table: listBodies({ service: 'dynamodb' }),
    annotation: listBodies({ action: 'PATCH deployments' }),
    events: listBodies({ action: 'POST events' }),
  };
  const listDestinationsWith = (text) =>
    Object.keys(destinations).filter((name) => JSON.stringify(destinations[name]).includes(text));
  expect(credentials.flatMap(listDestinationsWith)).toEqual([]);
  expect(listDestinationsWith('[redacted]@proxy.invalid')).toEqual(Object.keys(destinations));
});

// It has no format that redaction could recognise.
const PLAIN_SECRET = 'hunterhunter';
const buildExecUser = (script) => ({ exec: { command: '/bin/sh', args: ['-c', script] } });

test.for([
  ['a kubeconfig token', { user: { token: PLAIN_SECRET } }, /Bearer \[redacted\]/],
  [
    'a kubeconfig key',
    { user: { 'client-key-data': PLAIN_SECRET, 'client-certificate-data': PLAIN_SECRET } },
    /failed/,
  ],
  [
    "an exec plugin's token",
    { user: buildExecUser(`echo '{"status":{"token":"${PLAIN_SECRET}"}}'`) },
    /Bearer \[redacted\]/,
  ],
  ["an exec plugin's bare token", { user: buildExecUser(`echo ${PLAIN_SECRET}`) }, /did not print JSON/],
  [
    "a credential helper's login",
    { helper: `echo '{"Username":"a","Secret":"${PLAIN_SECRET}"}'` },
    /rejected the login/,
  ],
  ["a failing helper's login", { helper: `echo '{"Username":"a","Secret":"${PLAIN_SECRET}"}'; exit 1` }, /test failed/],
  ['an identity token', { helper: `echo '{"Username":"<token>","Secret":"${PLAIN_SECRET}"}'` }, /rejected the login/],
  ["a proxy's password", { env: { HTTPS_PROXY: `http://a:${PLAIN_SECRET}@127.0.0.1:1` } }, /unreachable/],
])('the CLI does not print %s', async ([, { user, helper, env }, expectedOutput], { sandbox }) => {
  const { endpoint } = sandbox.addCluster(OUTDATED_CLUSTER).describe();
  const files = {
    kubeconfig: JSON.stringify({
      'current-context': 'a',
      clusters: [{ name: 'a', cluster: { server: endpoint } }],
      users: [{ name: 'a', user }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    }),
    'config.json': JSON.stringify({ credsStore: 'test' }),
    'docker-credential-test': `#!/bin/sh\n${helper}`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(sandbox.directory, name), text, { mode: 0o755 });
  sandbox.registry.requiresToken = helper !== undefined;
  sandbox.traffic.intercept((call, proceed) =>
    (user ? call.service === 'kubernetes' : call.action.endsWith(' token')) ? buildEchoResponse(403, call) : proceed(),
  );
  const { stdout, stderr } = await sandbox.runCli(
    ['plan', 'prod', '--json', '--verbose', ...(user ? ['--kubeconfig', 'kubeconfig'] : [])],
    {
      env: { DOCKER_CONFIG: sandbox.directory, PATH: sandbox.directory, ...env },
    },
  );
  expect(stdout + stderr).toMatch(expectedOutput);
  expect(stdout + stderr).not.toMatch(new RegExp(`hunter|${btoa(`a:${PLAIN_SECRET}`).slice(0, 12)}`));
});

test("the service does not log or publish its proxy's password", async ({ sandbox }) => {
  await sandbox.configure({ proxy: { url: `http://a:${PLAIN_SECRET}@127.0.0.1:1` } });
  sandbox.addCluster(OUTDATED_CLUSTER);
  const outcome = await runDryRun(sandbox);
  expect(outcome.status).toBe('failed');
  expect(JSON.stringify([outcome, sandbox.lambda.logs])).not.toContain(PLAIN_SECRET);
});
