// Input that exceeds a documented limit is rejected with its cause, by a process whose heap is limited to 96 MiB.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { describe, expect } from 'vitest';
import { buildAutoscalerObjects, buildUnrelatedDeployment } from '../../sandbox/cluster/install.ts';
import { formatManifests } from '../../src/app/enrolment/manifests.ts';
import { OUTDATED_CLUSTER } from '../support/fleet.ts';
import { listWriteCalls, test, UPSTREAM } from '../support/sandbox.ts';

const env = { NODE_OPTIONS: '--max-old-space-size=96' };

function sendUnboundedResponse(response) {
  const chunk = Buffer.alloc(2 ** 20, ' ');
  response
    .writeHead(200)
    .on('drain', () => response.write(chunk))
    .write(chunk);
}

function sendSlowResponse(response) {
  const timer = setInterval(() => response.write(' '), 500);
  response.writeHead(200).on('close', () => clearInterval(timer));
}

const buildNestedArrays = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const buildAliasBomb = (levelCount, width) =>
  Array.from(
    { length: levelCount },
    (_, level) =>
      `l${level}: &l${level} [${Array(width)
        .fill(level ? `*l${level - 1}` : 'x')
        .join(',')}]\n`,
  ).join('');

describe.concurrent('a registry', () => {
  let pageNumber = 0;
  const buildTagPage = (tags, link) => ({ status: 200, headers: { link: `<${link}>; rel="next"` }, body: { tags } });

  test.for([
    ['with a pagination cycle', () => buildTagPage(['v1.35.9'], '?again'), /more than 200 pages/],
    [
      'with unbounded pagination',
      () =>
        buildTagPage(
          Array.from({ length: 5000 }, (_, index) => `t${pageNumber}-${index}`),
          `?page=${++pageNumber}`,
        ),
      /more than 100000 tags/,
    ],
    ['with an unbounded response', () => sendUnboundedResponse, /larger than the limit of 16 MiB/],
    ['with a slow response', () => sendSlowResponse, /deadline was exceeded/],
    [
      'with a deeply nested response',
      () => ({ status: 200, body: `{"tags":${buildNestedArrays(200_000)}}` }),
      /the tag list: /,
    ],
    ['with a redirect cycle', () => ({ status: 307, headers: { location: '?again' } }), /more than 8 redirects/],
  ])(
    '%s fails discovery, and the bundled tag is used',
    async ([, buildResponse, expectedError], { realTimeSandbox }) => {
      realTimeSandbox.traffic.intercept((call, proceed) => (call.action === 'GET tags' ? buildResponse() : proceed()));
      const { stdout, stderr } = await realTimeSandbox.runCli(
        ['resolve', '--kubernetes-version', '1.35', '--verbose'],
        {
          env,
        },
      );
      expect([stdout, JSON.parse(stderr).trail[0].rejected]).toEqual([
        `${UPSTREAM}:v1.35.0\n`,
        expect.stringMatching(expectedError),
      ]);
    },
  );
});

describe.concurrent('a cluster', () => {
  test.for([
    [
      'with unbounded pagination',
      { status: 200, body: { metadata: { continue: 'more' }, rows: [] } },
      /more than 2000 pages/,
    ],
    ['with an unbounded response', sendUnboundedResponse, /larger than the limit of 16 MiB/],
    ['with a slow response', sendSlowResponse, /deadline was exceeded/],
    [
      'with a deeply nested response',
      { status: 200, body: `{"rows":${buildNestedArrays(200_000)}}` },
      /unexpected response/,
    ],
  ])('%s fails, and is not written to', async ([, response, expectedError], { realTimeSandbox }) => {
    realTimeSandbox.addCluster(OUTDATED_CLUSTER);
    realTimeSandbox.traffic.injectFault({ action: 'GET deployments' }, response);
    const { code, json } = await realTimeSandbox.runCli(['sync', 'prod', '--json'], { env });
    expect([code, json()[0].message, listWriteCalls(realTimeSandbox)]).toEqual([
      1,
      expect.stringMatching(expectedError),
      [],
    ]);
  });

  test.for([buildAliasBomb(30, 9), buildNestedArrays(100_000)])(
    'whose status exceeds the YAML limits is reported as no-status (%#)',
    async (status, { realTimeSandbox }) => {
      realTimeSandbox.addCluster({ version: '1.35', autoscaler: 'v1.35.2' });
      realTimeSandbox.traffic.injectFault({ action: 'GET configmaps' }, { status: 200, body: { data: { status } } });
      expect((await realTimeSandbox.runCli(['plan', '--json'], { env })).json()).toMatchObject([
        { findings: [{ code: 'no-status' }] },
      ]);
    },
  );
});

describe('a file', () => {
  const formatDeployment = (args) =>
    `kind: Deployment\nmetadata: { name: cluster-autoscaler }\nspec: { template: { spec: { containers: [{ name: a, args: ${args} }] } } }`;
  const mergeBomb = Array.from(
    { length: 90 },
    (_, level) => `m${level}: &m${level} { ${level ? `<<: [*m${level - 1}, *m${level - 1}], ` : ''}k${level}: x }\n`,
  ).join('');

  test.for([
    ['configuration', 'too large', `#${'x'.repeat(2 ** 20)}`, /larger than the limit of 1 MiB/],
    ['configuration', 'deeply nested', `mode: ${buildNestedArrays(100_000)}`, /file:1: .*(?:nest|depth)/i],
    ['configuration', 'an alias bomb', buildAliasBomb(30, 9), /file:\d+: .*alias/i],
    [
      'configuration',
      'a deep alias bomb',
      `${buildAliasBomb(90, 2)}rolloutTimeoutSeconds: *l89`,
      /rolloutTimeoutSeconds: expected/,
    ],
    ['configuration', 'a merge key bomb', mergeBomb, /unknown key/],
    ['manifest', 'too large', `#${'x'.repeat(32 * 2 ** 20)}`, /larger than the limit of 32 MiB/],
    ['manifest', 'deeply nested', formatDeployment(buildNestedArrays(100_000)), /file:3: .*(?:nest|depth)/i],
    ['manifest', 'an alias bomb', buildAliasBomb(30, 9) + formatDeployment('*l29'), /file:\d+: .*alias/i],
    ['manifest', 'a deep alias bomb', buildAliasBomb(90, 2) + formatDeployment('*l89'), /file:\d+: .*alias/i],
  ])('of %s that is %s is rejected', async ([kind, , text, expectedError], { realTimeSandbox }) => {
    writeFileSync(join(realTimeSandbox.directory, 'file'), text);
    const args = kind === 'manifest' ? ['check', 'file'] : ['resolve', '--config', 'file'];
    expect(await realTimeSandbox.runCli([...args, '--kubernetes-version', '1.35'], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(expectedError),
    });
  });

  const annotatedDeployment = buildUnrelatedDeployment('web');
  annotatedDeployment.metadata.annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' };

  test.for([
    ['documents', (items) => formatManifests(items)],
    ['a YAML List', (items) => dump({ kind: 'List', items }, { noRefs: true, maxOutputLength: Infinity })],
    ['a JSON List', (items) => JSON.stringify({ kind: 'List', items })],
  ])('of about 20 MiB as %s is checked', async ([, formatObjects], { realTimeSandbox }) => {
    const objects = [...Array(6000).fill(annotatedDeployment), ...buildAutoscalerObjects({ image: 'v1.35.2' })];
    writeFileSync(join(realTimeSandbox.directory, 'file'), formatObjects(objects));
    expect(await realTimeSandbox.runCli(['check', 'file', '--kubernetes-version', '1.35'], { env })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 in-sync'),
    });
  });

  test('of unbounded length is rejected', async ({ realTimeSandbox }) => {
    for (const args of [
      ['check', '/dev/zero'],
      ['resolve', '--config', '/dev/zero'],
    ]) {
      expect((await realTimeSandbox.runCli([...args, '--kubernetes-version', '1.35'], { env })).stderr).toMatch(
        /^error: Cannot read \/dev\/zero: /,
      );
    }
  });
});
