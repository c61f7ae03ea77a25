// Properties of every edit, on declarations whose layout is random.
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { bumpFiles, checkFiles } from '../../support/sources.ts';

const layouts = fc.record({
  indentWidth: fc.integer({ min: 1, max: 4 }),
  quote: fc.constantFrom('', '"', "'"),
  comment: fc.constantFrom('', ' # v1.30.0 é', '   #: {'),
  image: fc.constantFrom('absent', 'null', 'empty', 'block', 'flow', 'tagless'),
  isImageFirst: fc.boolean(),
  hasRejectedFlag: fc.boolean(),
  separator: fc.constantFrom([], [''], ['# note']),
  lineEnding: fc.constantFrom('\n', '\r\n'),
  hasFinalNewline: fc.boolean(),
  hasByteOrderMark: fc.boolean(),
});

/** In a line, a tab stands for one level of indentation. */
function buildValues({ quote, comment, image, isImageFirst, hasRejectedFlag, separator }) {
  const imageLines = {
    absent: [],
    null: [`image:${comment}`],
    empty: [`image: {}${comment}`],
    block: ['image:', `\ttag: ${quote}v1.30.0${quote}${comment}`],
    flow: [`image: { pullPolicy: Always, tag: ${quote}v1.30.0${quote} }${comment}`],
    tagless: ['image:', `\tpullPolicy: Always${comment}`],
  }[image];
  const otherLines = [
    'autoDiscovery:',
    `\tclusterName: ${quote}prod${quote}${comment}`,
    ...separator,
    'awsRegion: eu-west-1',
    'extraArgs:',
    ...(hasRejectedFlag ? ['\tparallel-drain: true'] : []),
    `\texpander: random${comment}`,
  ];
  return isImageFirst ? [...imageLines, ...separator, ...otherLines] : [...otherLines, ...separator, ...imageLines];
}

const indentLines = (depth, lines) => lines.map((line) => line && '\t'.repeat(depth) + line);
const buildRelease = (lines) => [
  'resource "helm_release" "ca" {',
  ...indentLines(1, ['name = "ca"', 'chart = "cluster-autoscaler"', 'version = "9.37.0"']),
  ...lines,
  '}',
];

const FORMS = {
  'a HelmRelease': (values) => ({
    'ca.yaml': [
      'kind: HelmRelease',
      'metadata: { name: ca }',
      'spec:',
      '\tvalues:',
      ...indentLines(2, values),
      '\tchart: { spec: { chart: cluster-autoscaler, version: 9.37.0 } }',
    ],
  }),
  'a values string': (values) => ({
    'ca.yaml': [
      'kind: Application',
      'metadata: { name: ca }',
      'spec:',
      '\tsource:',
      ...indentLines(2, ['chart: cluster-autoscaler', 'targetRevision: 9.37.0', 'helm:', '\tvalues: |']),
      ...indentLines(4, values),
    ],
  }),
  'a heredoc': (values) => ({
    'main.tf': buildRelease(['\tvalues = [<<-EOT', ...indentLines(2, values), '\tEOT', '\t]']),
  }),
  'a template file': (values) => ({
    'main.tf': buildRelease(['\tvalues = [templatefile("ca.tpl", { region = "eu-west-1" })]']),
    'ca.tpl': values.map((line) => line.replace('eu-west-1', '${region}')),
  }),
};

function buildFiles(buildForm, layout) {
  const { indentWidth, lineEnding, hasFinalNewline, hasByteOrderMark } = layout;
  const formatFile = (lines) =>
    (hasByteOrderMark ? '\uFEFF' : '') +
    lines.join(lineEnding).replaceAll('\t', ' '.repeat(indentWidth)) +
    (hasFinalNewline ? lineEnding : '');
  return Object.fromEntries(
    Object.entries(buildForm(buildValues(layout))).map(([path, lines]) => [path, formatFile(lines)]),
  );
}

/** Reverses the intended edits with patterns that know nothing of the implementation. */
function revertEdits(content, { image }) {
  const withOldVersion = content.replace('9.54.0', '9.37.0');
  if (image === 'block' || image === 'flow') return withOldVersion.replace('v1.35.2', 'v1.30.0');
  const withoutTag = withOldVersion.replace(
    image === 'absent' ? /\r?\n *image:\r?\n *tag: v1\.35\.2/ : /\r?\n *tag: v1\.35\.2/,
    '',
  );
  return image === 'empty' ? withoutTag.replace('image:', 'image: {}') : withoutTag;
}

test.for(Object.entries(FORMS))('in %s, only the intended bytes change, and only once', async ([, buildForm]) => {
  const property = fc.asyncProperty(layouts, async (layout) => {
    const files = buildFiles(buildForm, layout);
    const { labels, edited } = await bumpFiles(files);
    const newFiles = { ...files, ...edited };
    expect([labels, await checkFiles(newFiles), (await bumpFiles(newFiles)).edited]).toEqual([
      ['drifted/plan'],
      ['in-sync'],
      {},
    ]);

    const expectedFiles = buildFiles(buildForm, { ...layout, hasRejectedFlag: false });
    for (const [path, content] of Object.entries(newFiles)) {
      expect(revertEdits(content, layout)).toBe(expectedFiles[path]);
      expect(content).not.toMatch(layout.lineEnding === '\n' ? /\r/ : /(?<!\r)\n|\r(?!\n)/);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
