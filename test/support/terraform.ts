// Terraform configurations for the tests of `bump`. In one, `«old→new»` marks what the command must change.
import { expect } from 'vitest';
import { bumpFiles, checkFiles } from './sources.ts';

const EDIT = /«([^]*?)→([^]*?)»/g;

const mapContents = (files, transform) =>
  Object.fromEntries(
    Object.entries(typeof files === 'string' ? { 'main.tf': files } : files).map(([path, content]) => [
      path,
      transform(content),
    ]),
  );

/** `files` is the content of main.tf, or maps each path to its content. */
export const splitEdits = (files) => ({
  before: mapContents(files, (content) => content.replace(EDIT, '$1')),
  after: mapContents(files, (content) => content.replace(EDIT, '$2')),
});

/** Also expects that `check` passes only the edited files, and that a second run changes nothing. */
export async function expectEdits(files, options) {
  const { before, after } = splitEdits(files);
  const { labels, edited } = await bumpFiles(before, options);
  expect({ ...before, ...edited }).toEqual(after);
  expect(new Set(labels)).toEqual(new Set(['drifted/plan']));
  expect((await checkFiles(before, options)).join()).not.toContain('in-sync');
  expect(await checkFiles(after, options)).toEqual(labels.map(() => 'in-sync'));
  expect((await bumpFiles(after, options)).edited).toEqual({});
}

export async function expectRefusal(files, reason = 'unsupported-source', options = {}) {
  const { before } = splitEdits(files);
  const { labels, edited } = await bumpFiles(before, options);
  expect({ labels, edited }).toEqual({ labels: [`blocked/${reason}`], edited: {} });
  expect(await checkFiles(before, options)).toEqual([expect.stringMatching(/^(?:blocked|drifted)/)]);
}

export const OLD_TAG = '«v1.31.0→v1.35.2»';
export const OLD_VERSION = '«9.46.6→9.54.0»';

/** `version` is an expression. The default needs no edit. */
export const buildRelease = (body, version = '"9.54.0"') => `resource "helm_release" "this" {
  name    = "cluster-autoscaler"
  chart   = "cluster-autoscaler"
  version = ${version}

${body}
}
`;

export const buildTagRelease = (tag, version) =>
  buildRelease(`  set = [{ name = "image.tag", value = ${tag} }]`, version);

export const buildVariable = (name, defaultValue) => `variable "${name}" {\n  default = ${defaultValue}\n}\n`;

export const buildLocal = (name, value) => `locals {\n  ${name} = ${value}\n}\n`;
