import { expect, test } from 'vitest';
import { getGitHubApiUrl } from '../../../src/adapters/git/github.ts';
import { decodeMarker, encodeMarker } from '../../../src/codecs/pull-request-marker.ts';
import { mayHaveSource } from '../../../src/config/fleet.ts';
import { parseGitCredentials } from '../../../src/config/git-credentials.ts';
import { configSchema } from '../../../src/config/schema.ts';
import { DEFAULT_SETTINGS } from '../../../src/domain/model/settings.ts';
import { findSharingBlocker } from '../../../src/domain/pull-requests/blockers.ts';
import { planPullRequest, planWithdrawal } from '../../../src/domain/pull-requests/plan-pull-request.ts';
import { formatBranchName, formatCommitMessage } from '../../../src/domain/pull-requests/pull-request.ts';
import { createCanaryState } from '../../../src/domain/rollout/canary.ts';
import { validateInput } from '../../../src/util/validation.ts';

const [OLD, NEW, NEWER] = ['v1.33.4', 'v1.34.5', 'v1.34.9'];
const UPDATE = { kind: 'update', tag: NEW, tagOrigin: 'registry', isVerified: false, findings: [] };
const REVERT = { kind: 'revert', tag: OLD, failedTag: NEW };
const REVERT_MARKER = { tag: OLD, revertedTag: NEW };

const buildHead = (overrides) => ({
  sha: 'head',
  message: formatCommitMessage('Title', 'same'),
  authoredAt: 0,
  committedAt: 0,
  ...overrides,
});
const buildPullRequest = (state, marker = {}) => ({
  state,
  url: 'url',
  title: 'Title',
  body: 'Body',
  headSha: 'head',
  marker: { cluster: 'self', tag: NEW, ...marker },
});
const buildInput = (overrides) => ({
  proposal: UPDATE,
  clusterArn: 'self',
  sharingArns: ['other'],
  reopens: false,
  branch: 'b',
  head: buildHead(),
  pullRequests: [],
  ...overrides,
});
const buildSingle = (state, marker, overrides) => ({ pullRequests: [buildPullRequest(state, marker)], ...overrides });

const formatAction = ({ kind, result, needsCommit, pullRequest }) =>
  kind === 'write' ? `${needsCommit ? 'commit and ' : ''}${pullRequest ? 'edit' : 'open'}` : `${kind} ${result.kind}`;

const OTHER_CHANGE = { head: buildHead({ message: formatCommitMessage('Title', 'other') }) };

test.for([
  ['no branch', { head: undefined }, 'commit and open'],
  ['a commit whose pull request a crash prevented', {}, 'open'],
  ['a current pull request', buildSingle('open'), 'keep open'],
  ['an outdated commit', buildSingle('open', {}, OTHER_CHANGE), 'commit and edit'],
  ['an outdated body', { pullRequests: [{ ...buildPullRequest('open'), body: 'Old' }] }, 'edit'],
  ['an amended commit', buildSingle('open', {}, { head: { ...OTHER_CHANGE.head, committedAt: 9000 } }), 'keep open'],
  ["an operator's branch with no pull request", { head: buildHead({ message: 'Mine' }) }, 'keep failed'],
  [
    "an operator's branch that was merged",
    buildSingle('merged', { tag: OLD }, { head: buildHead({ message: 'Mine' }) }),
    'commit and open',
  ],
  ['a pull request that an operator closed', buildSingle('closed'), 'keep rejected'],
  ['the same, with force', buildSingle('closed', {}, { reopens: true }), 'commit and open'],
  [
    'the same, after a forced one',
    { pullRequests: [buildPullRequest('open'), buildPullRequest('closed')] },
    'keep open',
  ],
  [
    'a newer patch that an operator closed, in a registry outage',
    buildSingle('closed', { tag: NEWER }, { proposal: { ...UPDATE, tagOrigin: 'bundled' } }),
    'keep rejected',
  ],
  ['a withdrawn pull request', buildSingle('closed', { isWithdrawn: true }), 'commit and open'],
  ['a merge that was undone', buildSingle('merged'), 'keep rejected'],
  [
    'a merge before another',
    { pullRequests: [buildPullRequest('merged', { tag: OLD }), buildPullRequest('merged')] },
    'commit and open',
  ],
  ['a merged revert', buildSingle('merged', REVERT_MARKER), 'keep rejected'],
  [
    'the same, verified since',
    buildSingle('merged', REVERT_MARKER, { proposal: { ...UPDATE, isVerified: true } }),
    'commit and open',
  ],
  [
    "another cluster's revert",
    buildSingle('open', { ...REVERT_MARKER, cluster: 'other' }, { proposal: { ...UPDATE, isVerified: true } }),
    'keep rejected',
  ],
  ["another cluster's pull request", buildSingle('open', { cluster: 'other' }, OTHER_CHANGE), 'keep open'],
  ["a former cluster's pull request", buildSingle('open', { cluster: 'deleted' }, OTHER_CHANGE), 'commit and edit'],
  ["another cluster's newer patch", buildSingle('open', { cluster: 'other', tag: NEWER }, OTHER_CHANGE), 'keep open'],
  [
    'a newer patch, in a registry outage',
    buildSingle('open', { tag: NEWER }, { ...OTHER_CHANGE, proposal: { ...UPDATE, tagOrigin: 'bundled' } }),
    'keep open',
  ],
  ['a newer patch that the registry has removed', buildSingle('open', { tag: NEWER }, OTHER_CHANGE), 'commit and edit'],
])('an update, given %s', ([, overrides, expectedAction]) => {
  const content = {
    marker: { cluster: 'self', tag: NEW },
    changeId: 'same',
    changesTag: true,
    title: 'Title',
    body: 'Body\n',
  };
  expect(formatAction(planPullRequest(buildInput(overrides), content))).toBe(expectedAction);
});

test.for([
  ['its own pull request', { kind: 'withdraw' }, {}, 'close unchanged'],
  ["another cluster's", { kind: 'withdraw' }, { cluster: 'other' }, 'keep unchanged'],
  [
    "another cluster's, for the failed image",
    { kind: 'withdraw', failedTag: NEW },
    { cluster: 'other' },
    'close unchanged',
  ],
  ["another cluster's revert", UPDATE, { ...REVERT_MARKER, cluster: 'other' }, 'keep unchanged'],
  ['the unmerged update of a rolled-back image', REVERT, {}, 'close unchanged'],
  ['the unmerged update of the restored image', REVERT, { tag: OLD }, 'keep unchanged'],
  ['the unmerged update of the running image', UPDATE, { tag: OLD }, 'keep unchanged'],
])('a proposal with no edit, given %s', ([, proposal, marker, expectedAction]) => {
  expect(
    formatAction(
      planWithdrawal(buildInput(buildSingle('open', marker, { proposal, patchedTag: OLD })), { kind: 'unchanged' }),
    ),
  ).toBe(expectedAction);
});

test('a move to a mirror follows the merge of the same tag', () => {
  const content = { marker: { cluster: 'self', tag: NEW }, changesTag: false };
  expect(formatAction(planPullRequest(buildInput(buildSingle('merged')), content))).toBe('commit and open');
});

test.for(['failed', 'unsupported'])('a revert stays open if its source is %s', (kind) => {
  expect(
    formatAction(planWithdrawal(buildInput(buildSingle('open', REVERT_MARKER, { proposal: REVERT })), { kind })),
  ).toBe(`keep ${kind}`);
});

test("a withdrawal leaves a pull request with an operator's commit open", () => {
  const input = buildInput(buildSingle('open', {}, { head: buildHead({ message: 'Mine' }) }));
  expect(formatAction(planWithdrawal(input, { kind: 'unchanged' }))).toBe('keep open');
});

const CLUSTER = { account: '111111111111', region: 'eu-west-1', name: 'b', minor: 34, tags: {} };
const ARN = 'arn:aws:eks:eu-west-1:111111111111:cluster/b';

test.for([
  [{}, {}, undefined],
  [{ minor: 33 }, {}, 'Kubernetes 1.33'],
  [{ minor: 33 }, { isMinorAssumed: true }, undefined],
  [{ minor: 33 }, { proposal: REVERT }, undefined],
  [{ tags: { 'eks-autoscaler-sync:image-tag': OLD } }, {}, `pinned to ${OLD}`],
  [{ tags: { 'eks-autoscaler-sync:mode': 'off' } }, {}, 'mode off'],
  [
    {},
    { canaryState: { ...createCanaryState(0), results: [{ kind: 'failed', clusterArn: ARN }] } },
    'the image failed there',
  ],
])('a sharing cluster with %j and %j', ([other, overrides, expectedConflict]) => {
  const request = {
    proposal: UPDATE,
    cluster: CLUSTER,
    settings: DEFAULT_SETTINGS,
    source: { repository: 'R', path: '.' },
    ...overrides,
  };
  expect(
    findSharingBlocker(request, [{ cluster: { ...CLUSTER, ...other }, settings: DEFAULT_SETTINGS }])?.message,
  ).toBe(expectedConflict && `R is also the source of ${ARN} (${expectedConflict}).`);
});

test('the stored marker and the branch name keep their format', () => {
  const body = `<!-- eks-autoscaler-sync 0a1b cluster=${ARN} tag=${OLD} revertedTag=${NEW} withdrawn=true -->\n\nText`;
  const marker = { cluster: ARN, tag: OLD, revertedTag: NEW, isWithdrawn: true };
  expect([decodeMarker(body), decodeMarker(`Edited\r\n${body}`), decodeMarker('Text')]).toEqual([
    marker,
    marker,
    undefined,
  ]);
  expect(encodeMarker(marker, '0a1b', encodeMarker({ cluster: ARN, tag: NEW }, '0a1b', 'Text'))).toBe(body);
  expect(formatBranchName('main', 'clusters/prod')).toBe('eks-autoscaler-sync/clusters-prod-9dce72f5fdb8');
});

const parseConfig = (config) => validateInput(configSchema, config, 'config');
const REPOSITORY = 'https://github.com/acme/gitops';

test.for([
  [`${REPOSITORY}.git`, './clusters/{name}/', 'clusters/{name}'],
  ['git@github.com:acme/gitops.git', '/clusters', 'clusters'],
  ['ssh://git@github.com/acme/gitops', 'clusters\\prod', 'clusters/prod'],
  [' GitHub.com/acme/gitops/ ', undefined, '.'],
])('the source %s with the path %s', ([repository, path, expectedPath]) => {
  expect(parseConfig({ source: { repository, path } }).source).toEqual({ repository: REPOSITORY, path: expectedPath });
});

test.for([
  [
    { source: { repository: 'https://user:hunter2@github.com/acme/gitops' } },
    /^(?!.*hunter2).*expected a URL with no credentials/,
  ],
  [{ source: { repository: `${REPOSITORY}/tree/main/clusters` } }, 'with any directory in `path`'],
  [{ source: { repository: 'http://github.com/acme/gitops' } }, 'add http://github.com to `gitHosts`'],
  [
    { overrides: [{ match: {}, source: { repository: 'https://github.com.example.com/a/b' } }] },
    'overrides[0].source.repository: add',
  ],
  [{ source: { repository: REPOSITORY, path: 'a/../../b' } }, 'inside the repository'],
  [{ source: { repository: REPOSITORY, path: '{cluster}' } }, 'no placeholder other than'],
  [{ gitHosts: [{ url: 'https://git.example.com' }] }, 'gitHosts[0].provider: expected one of'],
])('rejects %j', ([config, expectedError]) => expect(() => parseConfig(config)).toThrow(expectedError));

test.for([
  ['clusters/{name}', {}, true],
  ['clusters/prod', {}, true],
  ['{region}/{name}', {}, false],
  ['clusters/{name}', { account: '222222222222' }, false],
])('a cluster with the path %s and the match %j can share clusters/prod: %s', ([path, match, expected]) => {
  const config = { overrides: [{ match, source: { repository: REPOSITORY, path } }] };
  expect(mayHaveSource(config, CLUSTER, { repository: REPOSITORY, path: 'clusters/prod' })).toBe(expected);
});

test.for([
  ['https://github.com', 'https://api.github.com'],
  ['https://acme.ghe.com', 'https://api.acme.ghe.com'],
  ['https://github.example.com', 'https://github.example.com/api/v3'],
])('the API of %s is %s', ([url, expectedUrl]) => expect(getGitHubApiUrl(url)).toBe(expectedUrl));

test('a secret is a token or JSON, and an error does not quote it', () => {
  expect(['abc\n', '{ "token": "abc" }'].map((text) => parseGitCredentials(text, 'S').token)).toEqual(['abc', 'abc']);
  expect(() => parseGitCredentials('{ "password": "hunter2" }', 'S')).toThrow(/^S must hold a token(?!.*hunter2)/);
});
