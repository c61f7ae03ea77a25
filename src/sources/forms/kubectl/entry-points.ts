// `kubectl set image` in a CI workflow, a shell script or a Makefile, which overrides the image of any manifest.
import { formatMinor, parseRelease } from '../../../domain/model/version.ts';
import {
  createUnsupportedGroup,
  type EntryPointFinder,
  type ResourceGroup,
  type SourceContext,
} from '../../context.ts';
import { SCRIPT_PATH } from '../../paths.ts';

// A comment and an `echo` run no command. The arguments continue after a backslash.
const COMMAND = /^(?![ \t@-]*echo\b)[^#\n]*?\bset +image\b((?:\\\r?\n|[^#\n])*)/gm;
const IMAGE_TAG = /\/cluster-autoscaler:([\w.]+)/;

export const findKubectlCommandEntryPoints: EntryPointFinder = ({ candidatePaths }) =>
  [...candidatePaths]
    .filter((path) => SCRIPT_PATH.test(path))
    .map((path) => ({ path, read: (context) => readCommands(context, path) }));

/** Refuses a script that sets only releases of minors other than `minor`. One with a branch for each minor passes. */
function readCommands({ readFile, minor }: SourceContext, path: string): ResourceGroup[] {
  const text = readFile(path);
  const releases = [...(text?.value.matchAll(COMMAND) ?? [])].flatMap(({ 1: words = '', index }) => {
    const release = parseRelease(IMAGE_TAG.exec(words)?.[1]);
    return release ? { ...release, index } : [];
  });
  const [first] = releases;
  if (!first || releases.some((release) => release.minor === minor)) return [];
  return [
    createUnsupportedGroup(
      `a kubectl set image command, which would deploy ${first.tag}`,
      () => text?.locate(first.index),
      `Remove the command, or give it a v${formatMinor(minor)} release together with the RBAC that the release needs.`,
    ),
  ];
}
