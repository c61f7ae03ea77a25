import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const MARKDOWN_FILES = globSync(['*.md', '{docs,events,test}/**/*.md']);

const readProse = (file) => readFileSync(file, 'utf8').replaceAll(/^ *```[^]*?^ *```/gm, '');

/** The anchors that GitHub derives from the headings of `file`. */
const listAnchors = (file) =>
  [...readProse(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const listRelativeLinks = (file) =>
  [...readProse(file).matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    file,
    target: path ? join(dirname(file), path) : file,
    anchor,
  }));

const isResolvable = ({ target, anchor }) =>
  existsSync(target) && (anchor === undefined || listAnchors(target).includes(anchor));

test('every relative link and anchor in the Markdown files resolves', () => {
  const links = MARKDOWN_FILES.flatMap(listRelativeLinks);
  expect(links.length).toBeGreaterThan(0);
  expect(links.filter((link) => !isResolvable(link))).toEqual([]);
});
