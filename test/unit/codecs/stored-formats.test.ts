// The codecs and the configuration accept what earlier commits stored. See fixtures/stored-*/README.md.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { decodeCanaryState, encodeCanaryState } from '../../../src/codecs/canary-state.ts';
import { decodeClusterRecord, encodeClusterRecord } from '../../../src/codecs/cluster-record.ts';
import { decodeDigestEntry, encodeDigestEntry } from '../../../src/codecs/digest-entry.ts';
import { jobSchema } from '../../../src/codecs/job.ts';
import { decodeMarker, encodeMarker } from '../../../src/codecs/pull-request-marker.ts';
import { decodeRolloutState, encodeRolloutState } from '../../../src/codecs/rollout-state.ts';
import { getSettings } from '../../../src/config/fleet.ts';
import { loadConfig } from '../../../src/config/load.ts';
import {
  formatBranchName,
  formatCommitMessage,
  getSourceId,
  parseChangeId,
} from '../../../src/domain/pull-requests/pull-request.ts';
import { readD2720afFixture } from '../../support/stored.ts';

const FIXTURES = 'test/fixtures/stored-v1';
const readFixture = (name) => JSON.parse(readFileSync(`${FIXTURES}/${name}.json`, 'utf8'));

/** Also parses the annotation that a cluster record embeds, so that it can gain fields too. */
const parseDocument = (json) =>
  JSON.parse(json, (key, value) => (key === 'passiveRollout' ? JSON.parse(value) : value));

describe('decoding and encoding preserves every field', () => {
  const listRecords = (items) => items.map((item) => item.record.S);
  const reencoders = {
    annotations: (json) => encodeRolloutState(decodeRolloutState(json).rollout),
    'cluster-records': (json) => encodeClusterRecord(decodeClusterRecord(json)),
    'image-records': (json) => encodeCanaryState(decodeCanaryState(json)),
    'digest-entries': (json) => encodeDigestEntry(decodeDigestEntry(json)),
    'queue-messages': (json) => JSON.stringify(jobSchema.parse(JSON.parse(json))),
  };
  const fixtureReaders = { '896086c': readFixture, d2720af: readD2720afFixture };

  test.for([
    ...['annotations', 'cluster-records', 'image-records', 'queue-messages'].map((name) => [name, '896086c']),
    ...Object.keys(reencoders).map((name) => [name, 'd2720af']),
  ])('of the %s of %s', ([name, commit]) => {
    const fixture = fixtureReaders[commit](name);
    const documents = typeof fixture[0] === 'string' ? fixture : listRecords(fixture);
    expect(documents.length).toBeGreaterThan(0);
    for (const json of documents) expect(parseDocument(reencoders[name](json))).toMatchObject(parseDocument(json));
  });
});

describe('a pull request of d2720af', () => {
  const cluster = 'arn:aws:eks:eu-west-1:111111111111:cluster/prod';
  const listMarkerWords = (body) => body.split('\n')[0].split(' ');

  describe.for([
    ['update-open', { cluster, tag: 'v1.34.5', revertedTag: undefined, isWithdrawn: false }],
    ['revert-open', { cluster, tag: 'v1.33.4', revertedTag: 'v1.34.5', isWithdrawn: false }],
    ['update-withdrawn', { cluster, tag: 'v1.34.5', revertedTag: undefined, isWithdrawn: true }],
  ])('in the snapshot %s', ([name, expectedMarker]) => {
    const { pullRequests, commits, branches } = readD2720afFixture(`snapshots/${name}`).repository;
    const { title, body, branch, baseBranch } = pullRequests.at(-1);

    test('keeps its branch name', () => {
      expect(formatBranchName(baseBranch, 'clusters/prod')).toBe(branch);
    });

    test('keeps every field of its marker', () => {
      const marker = decodeMarker(body);
      expect(marker).toMatchObject(expectedMarker);
      const reencodedBody = encodeMarker(marker, getSourceId(baseBranch, 'clusters/prod'), body);
      expect(listMarkerWords(reencodedBody)).toEqual(expect.arrayContaining(listMarkerWords(body)));
      expect(reencodedBody.split('\n').slice(1)).toEqual(body.split('\n').slice(1));
    });

    test("keeps its commit's trailer", () => {
      const head = commits.find(({ sha }) => sha === branches[branch]);
      expect(formatCommitMessage(title, parseChangeId(head))).toContain(head.message);
    });
  });
});

describe('the configuration of 0.1.0', () => {
  const expected = readFixture('configuration-resolved');
  const selectKeys = (settings, keys) => Object.fromEntries(keys.map((key) => [key, settings[key] ?? null]));

  test('resolves to the same values', () => {
    const config = loadConfig(`${FIXTURES}/configuration.yaml`);
    expect(config).toEqual(expected.config);
    for (const { cluster, settings } of expected.clusters) {
      expect(selectKeys(getSettings(config, cluster), Object.keys(settings))).toEqual(settings);
    }
  });

  test('keeps its defaults', () => {
    // The rollout analysis applies the default timeout, to distinguish it from an explicit limit.
    const defaults = { ...expected.defaults, rolloutTimeoutSeconds: null };
    expect(selectKeys(getSettings({}), Object.keys(defaults))).toEqual(defaults);
  });
});
