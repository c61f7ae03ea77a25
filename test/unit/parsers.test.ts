// Seeded property tests for the product's own parsers.
import * as fc from 'fast-check';
import { CORE_SCHEMA, dump } from 'js-yaml';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { formatTextStatus, formatYamlStatus } from '../../sandbox/cluster/status-text.ts';
import { parseEcrHost } from '../../src/adapters/registry/ecr-host.ts';
import { decodeRolloutState, encodeRolloutState } from '../../src/codecs/rollout-state.ts';
import { registrySchema } from '../../src/config/schema.ts';
import { suggestQuantity, suggestTaint } from '../../src/domain/audit/tag-values.ts';
import { getDurationFlagMs } from '../../src/domain/autoscaler/autoscaler.ts';
import { getAutoscalerArguments, getFlagValue, parseFlags } from '../../src/domain/autoscaler/command-line.ts';
import { extractErrorLines } from '../../src/domain/autoscaler/pod-log.ts';
import { parseStatus } from '../../src/domain/autoscaler/status.ts';
import { formatArn, getPartition, parseArn } from '../../src/domain/model/cluster.ts';
import { formatImage, parseImage, splitRepository } from '../../src/domain/model/image.ts';
import { getEffectiveVersion, parseMinor, parseRelease, parseTagMinor } from '../../src/domain/model/version.ts';
import { formatExcerpt, formatShellCommand } from '../../src/util/text.ts';
import { parseYaml } from '../../src/util/yaml.ts';
import { arbitraryText, assertProperty, identifier } from '../support/arbitraries.ts';

const stringMatching = fc.stringMatching;
const minorNumber = fc.integer({ min: 10, max: 99 });
const patchNumber = fc.nat(200);
const awsScope = fc.record({
  account: stringMatching(/^\d{12}$/),
  region: fc.constantFrom('eu-west-1', 'cn-north-1', 'us-gov-west-1', 'us-isob-east-1'),
});
const timestampMs = fc.integer({ min: 1e12, max: 4e12 });

const PARSERS = {
  parseMinor,
  parseRelease,
  parseTagMinor,
  parseImage,
  splitRepository,
  parseArn,
  parseEcrHost,
  parseStatus,
  decodeRolloutState,
  extractErrorLines,
  suggestQuantity,
  suggestTaint,
  formatExcerpt,
  parseRegistry: (text) => registrySchema.safeParse(text),
  parseFlags: (text) => parseFlags(text.split(' ')),
  parseDuration: (inlineValue) => getDurationFlagMs({ flags: [{ name: 'a', inlineValue }] }, 'a'),
  parseShellScript: (text) => getAutoscalerArguments(['sh', '-c', text], new Map()),
};

test.for(Object.keys(PARSERS))('%s does not throw on arbitrary or long repetitive input', async (name) => {
  await assertProperty(arbitraryText, (text) => void PARSERS[name](text));
  // A regular expression with catastrophic backtracking would time out on these inputs.
  for (const unit of ['1', 'a', 'a/', '1.', ' ', '$(', '\n '])
    expect(() => PARSERS[name](`${unit.repeat(100_000)}!`)).not.toThrow();
});

test('parses the minor from every version format, and a release only from a tag without a suffix', async () => {
  await assertProperty(
    minorNumber,
    patchNumber,
    stringMatching(/^-(beta\.\d|eks-[a-f\d]{7}|arm64)$/),
    (minor, patch, suffix) => {
      const tag = `v1.${minor}.${patch}`;
      expect([`1.${minor}`, `v1.${minor}`, tag + suffix].map(parseMinor)).toEqual([minor, minor, minor]);
      expect([parseRelease(tag), parseRelease(tag + suffix)]).toEqual([{ tag, minor, patch }, undefined]);
      expect([parseTagMinor(`qa-1_${minor}`), getEffectiveVersion(tag + suffix, 5)]).toEqual([
        minor,
        `1.${minor}.${patch}`,
      ]);
    },
  );
});

test('parseImage inverts formatImage, and splitRepository separates host and path', async () => {
  const host = fc.constantFrom('registry.k8s.io', 'localhost', '127.0.0.1:5000', '[::1]:5000');
  const buildOptionalString = (pattern) => fc.option(stringMatching(pattern), { nil: undefined });
  await assertProperty(
    host,
    fc.array(identifier, { minLength: 1 }),
    buildOptionalString(/^\w[\w.-]{0,20}$/),
    buildOptionalString(/^sha256:[a-f\d]{64}$/),
    (registryHost, segments, tag, digest) => {
      const image = { repository: [registryHost, ...segments].join('/'), tag, digest };
      expect([parseImage(formatImage(image)), splitRepository(image.repository)]).toEqual([
        image,
        { host: registryHost, path: segments.join('/') },
      ]);
    },
  );
});

test('parses the account and region from an ARN and an ECR host, and rejects a host with an extra suffix', async () => {
  await assertProperty(awsScope, identifier, (scope, name) => {
    const host = `${scope.account}.dkr.ecr.${scope.region}.${getPartition(scope.region).domain}`;
    expect([parseArn(formatArn({ ...scope, name })), parseEcrHost(host), parseEcrHost(`${host}.${name}`)]).toEqual([
      { ...scope, name },
      { ...scope },
      undefined,
    ]);
  });
});

test('strips the scheme and trailing slashes from a registry URL', async () => {
  await assertProperty(
    fc.array(identifier, { minLength: 1 }),
    fc.constantFrom('', 'https://', 'oci://'),
    stringMatching(/^\/{0,2}$/),
    (segments, scheme, slashes) => {
      const location = segments.join('/');
      expect(registrySchema.parse(scheme + location + slashes)).toEqual({
        location,
        scheme: scheme === 'https://' ? 'https' : undefined,
      });
    },
  );
});

test('parses --name=value, --name value and flags quoted in a shell wrapper alike', async () => {
  const flags = fc.uniqueArray(fc.tuple(identifier, stringMatching(/^\w[\w ,:='"*;&|#-]{0,12}$/)), {
    selector: ([name]) => name,
  });
  await assertProperty(flags, fc.boolean(), (pairs, joined) => {
    const argv = [
      '/cluster-autoscaler',
      ...pairs.flatMap(([name, value]) => (joined ? `--${name}=${value}` : [`--${name}`, value])),
    ];
    for (const command of [argv, ['/bin/sh', '-c', `echo hi; exec ${formatShellCommand(...argv)}`]]) {
      const parsed = parseFlags(getAutoscalerArguments(command, new Map()));
      expect(parsed.map(({ name }) => [name, getFlagValue(parsed, name)])).toEqual(pairs);
    }
  });
});

test('parses a Go duration as the sum of its components', async () => {
  await assertProperty(fc.nat(99), fc.nat(99), fc.nat(99), fc.nat(999), (hours, minutes, seconds, milliseconds) => {
    expect(PARSERS.parseDuration(`${hours}h${minutes}m${seconds}s${milliseconds}ms`)).toBe(
      ((hours * 60 + minutes) * 60 + seconds) * 1000 + milliseconds,
    );
  });
});

test('parses the text and YAML status formats to the same result', async () => {
  await assertProperty(
    timestampMs,
    fc.boolean(),
    fc.boolean(),
    fc.array(identifier),
    (writtenAt, isRunning, isClusterUnhealthy, nodeGroups) => {
      const firstLoopAt = isRunning ? writtenAt - 10_000 : undefined;
      const status = { writtenAt, firstLoopAt, isClusterUnhealthy, nodeGroups };
      const expected = isRunning
        ? {
            phase: 'running',
            writtenAt,
            probedAt: writtenAt,
            healthChangedAt: firstLoopAt,
            isClusterUnhealthy,
            nodeGroups,
          }
        : { phase: 'initializing', writtenAt, isClusterUnhealthy: false, nodeGroups: [] };
      for (const text of [formatTextStatus(status), formatYamlStatus(status, 34), formatYamlStatus(status, 35, 1)]) {
        expect(parseStatus(text)).toEqual({ ...expected, emptyGroups: [], backoffs: [] });
      }
    },
  );
});

test('round-trips a rollout state, and reports a truncated annotation as unreadable', async () => {
  const image = stringMatching(/^[a-z]{1,9}\/[a-z]{1,9}:v1\.\d\d\.\d$/);
  const buildOptional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const failureFields = { reason: identifier, message: arbitraryText, failedAt: timestampMs };
  const probe = fc.record({
    observedAt: timestampMs,
    probedAt: buildOptional(timestampMs),
    runId: buildOptional(identifier),
  });
  const rollouts = fc.record({
    phase: fc.constantFrom('verifying', 'verified', 'rolling-back', 'rolled-back', 'failed', 'superseded'),
    updatedAt: timestampMs,
    startedAt: timestampMs,
    completedAt: buildOptional(timestampMs),
    bakeEndsAt: buildOptional(timestampMs),
    generation: fc.nat(),
    image,
    requestedImage: buildOptional(image),
    previousImage: image,
    minor: minorNumber,
    isOverride: fc.boolean(),
    imageKey: identifier,
    flagsHash: identifier,
    expectsStatus: fc.boolean(),
    previous: fc.record({
      wasHealthy: fc.boolean(),
      wasRestorable: fc.boolean(),
      wasManaged: fc.boolean(),
      nodeGroupCount: fc.nat(),
    }),
    analysis: buildOptional(
      fc.record({
        earliestDeadlineAt: timestampMs,
        baselineRestartCount: fc.nat(),
        extensionCount: fc.nat(),
        firstHealthyProbe: buildOptional(probe),
      }),
    ),
    unhealthy: buildOptional(fc.record(failureFields)),
    recovered: buildOptional(fc.boolean()),
    conclusion: buildOptional(arbitraryText),
    failures: fc.array(
      fc.record({
        ...failureFields,
        image,
        wasOverride: fc.boolean(),
        hold: fc.constantFrom('quarantine', 'day', 'none'),
      }),
    ),
  });
  await assertProperty(rollouts, fc.integer({ min: 1, max: 200 }), (rollout, removedLength) => {
    const annotation = encodeRolloutState(rollout);
    expect(decodeRolloutState(annotation)).toEqual({ kind: 'decoded', rollout });
    expect(decodeRolloutState(annotation.slice(0, -removedLength))).toEqual({
      kind: 'unreadable',
      message: expect.stringContaining('eks-autoscaler-sync/state cannot be read'),
    });
  });
});

test('reports the line and the path of an invalid YAML field', async () => {
  await assertProperty(
    fc.array(fc.dictionary(identifier, fc.jsonValue({ maxDepth: 2 }))),
    fc.array(fc.jsonValue({ maxDepth: 2 })),
    (documents, items) => {
      const source = [...documents, { list: [...items, { FIELD: 1 }] }].map((document) => dump(document)).join('---\n');
      const line = source.split('\n').findLastIndex((text) => text.includes('FIELD')) + 1;
      const { validate } = parseYaml(source, 'file', CORE_SCHEMA).at(-1);
      expect(() => validate(z.string(), 1, ['list', items.length, 'FIELD'])).toThrow(
        `file:${line}: list[${items.length}].FIELD`,
      );
    },
  );
});

test.for([
  ['parseMinor', ['', '1', '1.3', '2.35', '135', 'latest']],
  ['parseRelease', ['', '1.35.2', 'v1.35', 'v1.35.08', 'v1.35.2-rc.1', 'xv1.35.2']],
  ['parseTagMinor', ['', 'latest', 'my-build']],
  [
    'parseArn',
    ['', 'prod', 'arn:aws:eks:eu-west-1:111:cluster/prod', 'arn:aws:ecs:eu-west-1:111111111111:cluster/prod'],
  ],
  ['parseEcrHost', ['', 'registry.k8s.io', '111.dkr.ecr.eu-west-1.amazonaws.com']],
  ['parseDuration', ['5', 'ten minutes', '5d']],
])('%s returns undefined for %j', ([name, inputs]) => {
  expect(inputs.map((input) => PARSERS[name](input))).toEqual(inputs.map(() => undefined));
});
