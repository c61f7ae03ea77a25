// The codecs and the configuration accept what release 0.1.0 stored. See fixtures/stored-v1/README.md.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { decodeCanaryState, encodeCanaryState } from '../src/codecs/canary-state.ts';
import { decodeClusterRecord, encodeClusterRecord } from '../src/codecs/cluster-record.ts';
import { jobSchema } from '../src/codecs/job.ts';
import { decodeRolloutState, encodeRolloutState } from '../src/codecs/rollout-state.ts';
import { getSettings } from '../src/config/fleet.ts';
import { loadConfig } from '../src/config/load.ts';

const FIXTURES = 'test/fixtures/stored-v1';
const readFixture = (name) => JSON.parse(readFileSync(`${FIXTURES}/${name}.json`, 'utf8'));

describe('decoding and encoding preserves every field', () => {
  const readRecords = (name) => readFixture(name).map((item) => item.record.S);

  test.for([
    ['state annotation', readFixture('annotations'), (json) => encodeRolloutState(decodeRolloutState(json).rollout)],
    ['cluster record', readRecords('cluster-records'), (json) => encodeClusterRecord(decodeClusterRecord(json))],
    ['image record', readRecords('image-records'), (json) => encodeCanaryState(decodeCanaryState(json))],
    ['queue message', readFixture('queue-messages'), (json) => JSON.stringify(jobSchema.parse(JSON.parse(json)))],
  ])('of the %s', ([, documents, reencode]) => {
    expect(documents.length).toBeGreaterThan(0);
    for (const json of documents) expect(JSON.parse(reencode(json))).toMatchObject(JSON.parse(json));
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
