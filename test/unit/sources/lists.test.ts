// A `kind: List`, whose unrelated items are not parsed.
import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { buildAutoscalerObjects, buildUnrelatedDeployment } from '../../../sandbox/cluster/install.ts';
import { bumpFiles } from '../../support/sources.ts';

const unrelated = buildUnrelatedDeployment('web', { args: ['"} ] \\', 'items:\n- a\n\nb'] });
const list = {
  apiVersion: 'v1',
  items: [unrelated, ...buildAutoscalerObjects({ image: 'v1.34.5' }), unrelated],
  kind: 'List',
  metadata: { resourceVersion: '' },
};
const indented = dump(list, { noRefs: true });
const unindented = indented.replace(/(?<=^items:\n)(?:(?: .*)?\n)+/m, (items) => items.replace(/^ {2}/gm, ''));

test.for([
  ['indented YAML', indented],
  ["kubectl's YAML", unindented],
  ['YAML with CRLF and comments', unindented.replaceAll('\n- ', '\n# Next\n- ').replaceAll('\n', '\r\n')],
  ['YAML that ends with an item', `kind: List\n${dump({ items: list.items }, { noRefs: true }).trimEnd()}`],
  [
    'YAML with an anchor in an unrelated item',
    indented
      .replace('namespace: kube-system', 'namespace: &ns kube-system')
      .replace(/namespace: kube-system/g, 'namespace: *ns'),
  ],
  ['YAML in flow style', dump(list, { noRefs: true, flowLevel: 0 })],
  ['JSON', JSON.stringify(list, undefined, 4)],
  ['JSON on one line', JSON.stringify(list)],
])('in %s, only the tag changes', async ([, text]) => {
  const { outcomes, edited } = await bumpFiles({ 'all.yaml': text });
  const line = text.split('v1.34.5')[0].split('\n').length;
  expect(outcomes).toMatchObject([{ status: 'drifted', edits: [{ line }] }]);
  expect(outcomes[0].findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
  expect(edited).toEqual({ 'all.yaml': text.replace('v1.34.5', 'v1.35.2') });
});

test('an item that is the autoscaler only through a merge key is read', async () => {
  const spec = '{ template: { spec: { containers: [{ name: a, image: "x/cluster-autoscaler:v1.34.5" }] } } }';
  const text = `kind: List\nitems:\n- &a { kind: Deployment, metadata: { name: a }, spec: ${spec} }\n- { <<: *a, metadata: { name: b } }\n`;
  expect((await bumpFiles({ 'all.yaml': text })).outcomes.map(({ cluster }) => cluster)).toEqual([
    'default/a',
    'default/b',
  ]);
});
