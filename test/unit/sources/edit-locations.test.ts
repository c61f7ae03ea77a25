import { expect, test } from 'vitest';
import { formatAutoscalerManifest } from '../../../sandbox/git/gitops.ts';
import { bumpFiles } from '../../support/sources.ts';

const MANIFEST = formatAutoscalerManifest({
  image: 'v1.31.0',
  flags: ['--max-empty-bulk-delete=5', '--parallel-drain=true'],
  omittedResources: ['volumeattachments'],
});
const TERRAFORM = `resource "helm_release" "ca" {
  chart   = "cluster-autoscaler"
  version = "9.46.6"
  set = [
    { name = "awsRegion", value = "eu-west-1" },
    { name = "extraArgs.max-empty-bulk-delete", value = "5" },
    { name = "extraArgs.parallel-drain", value = "true" },
    { name = "image.tag", value = "v1.31.0" },
  ]
}
`;

test.for([
  ['ca.yaml', MANIFEST],
  ['crlf.yaml', MANIFEST.replaceAll('\n', '\r\n')],
  ['main.tf', TERRAFORM],
])('each edit of %s names its line in the original file', async ([path, text]) => {
  const [{ edits }] = (await bumpFiles({ [path]: text })).outcomes;
  const getLine = (action) => text.split('\n')[edits.find((edit) => edit.action.includes(action)).line - 1];
  expect(['max-empty-bulk-delete', 'parallel-drain', 'image tag'].map(getLine)).toEqual(
    ['max-empty-bulk-delete', 'parallel-drain', 'v1.31.0'].map((content) => expect.stringContaining(content)),
  );
});
