// `helm install` and `helm upgrade` in a CI workflow, a shell script or a Makefile.
import { posix } from 'node:path';
import { type Assignment, buildAssignedValues, createLayer } from '../../../domain/sources/layers.ts';
import { type EditOptions, joinTexts, sliceText, type SourceText, UNKNOWN } from '../../../domain/sources/text.ts';
import { createString, createUnknown, getString, type Value } from '../../../domain/sources/value.ts';
import { formatShellCommand } from '../../../util/text.ts';
import type { Form, ResourceGroup, SourceContext } from '../context.ts';
import { insertText } from '../lines.ts';
import { hasPath } from '../paths.ts';
import { listCombinations, readReferencedFiles } from '../references.ts';
import { parseYamlValue } from '../yaml/values.ts';
import { createFileLayer, getVersionConstraint, renderRelease } from './helm-chart.ts';

export const SCRIPT_PATH =
  /(?:^|\/)(?:Makefile|\.gitlab-ci\.yml|\.(?:github|gitlab|circleci)\/.*\.ya?ml)$|\.(?:sh|bash|mk)$/;

// A command starts its line, follows a separator, or is the value of a YAML key. An `echo` only prints one.
const COMMAND_START =
  /(?:^[ \t]*(?:- )?(?:(?:run|command|script): )?@?|&& *|; *)(?:(?:sudo|if|then|exec|time|!) +){0,3}helm +/.source;
// It continues after a backslash, or, as in a folded YAML scalar, on a line that starts with an option.
const ARGUMENTS = /(?:\\\r?\n|\r?\n(?=[ \t]*--?[a-z])|\$\{\{[^}\n]*\}\}|"[^"\n]*"|'[^'\n]*'|(?!\d>)[^\r\n;&|#>])*/
  .source;
const COMMAND = new RegExp(String.raw`${COMMAND_START}(${ARGUMENTS})`, 'dgm');
// From the lowest precedence to the highest, whatever their order in the command.
const SET_OPTIONS = ['--set-json', '--set', '--set-string', '--set-file', '--set-literal'];
const VARIABLE = /\$\{\{[^}]*\}\}|\$\([^)]*\)|\$\{[^}]*\}|\$\w+/g;
const WORD = new RegExp(String.raw`(?:${VARIABLE.source}|"[^"]*"|'[^']*'|\\(?!\s)|[^\s\\"'])+`, 'g');
const VALUE_OPTION =
  /^(?:-[fno]|--(?:values|version|namespace|set(?:-\w+)?|repo|timeout|kube-context|kubeconfig|description|history-max|username|password|post-renderer))$/;

export const findHelmCommandEntryPoints: Form = ({ candidatePaths }) =>
  [...candidatePaths]
    .filter((path) => SCRIPT_PATH.test(path))
    .map((path) => ({ path, read: (context) => readCommands(context, path) }));

function readCommands(context: SourceContext, path: string): ResourceGroup[] {
  const text = context.readFile(path);
  if (!text) return [];
  return [...text.value.matchAll(COMMAND)].flatMap(({ indices }) =>
    readCommand(context, path, sliceText(text, ...(indices?.[1] ?? [0, 0]))),
  );
}

/** Quotes are removed, and a shell or workflow variable is unknown. An edit cannot span either. */
function evaluateWord(word: SourceText): SourceText {
  const parts = word.value.matchAll(new RegExp(`(${VARIABLE.source})|[^"'$]+`, 'g'));
  return joinTexts(
    ...parts.map(({ 0: part, 1: variable, index }) =>
      variable ? UNKNOWN : sliceText(word, index, index + part.length),
    ),
  );
}

interface CommandOption {
  name: string;
  value: SourceText;
  remove: () => EditOptions;
}

function parseArguments(command: SourceText): { positionals: string[]; options: CommandOption[] } {
  const words = [...command.value.matchAll(WORD)].map(({ 0: word, index }) => ({
    text: evaluateWord(sliceText(command, index, index + word.length)),
    end: index + word.length,
  }));
  const positionals: string[] = [];
  const options: CommandOption[] = [];
  for (let word = words.shift(), previousEnd = 0; word; word = words.shift()) {
    const [name = '', inlineValue] = word.text.value.split('=', 2);
    const valueWord =
      VALUE_OPTION.test(name) &&
      (inlineValue === undefined ? words.shift() : { ...word, text: sliceText(word.text, name.length + 1) });
    const [start, { end }] = [previousEnd, valueWord || word];
    if (valueWord) options.push({ name, value: valueWord.text, remove: () => command.splice(start, end, '') });
    else if (!name.startsWith('-')) positionals.push(word.text.value);
    previousEnd = end;
  }
  return { positionals, options };
}

function listAssignments({ name: option, value: text, remove }: CommandOption): Assignment[] {
  const matches = [...text.value.matchAll(/([^=,]+)=((?:\\,|[^,])*)/dg)];
  const unknown = createUnknown(`the argument of ${option}`, () => text.locate(0));
  if (matches.length === 0) return [{ name: unknown, value: unknown }];
  return matches.map(({ indices }) => {
    const [name, value] = [1, 2].map((group) => createString(sliceText(text, ...(indices?.[group] ?? [0, 0]))));
    return {
      name,
      value: /json|file/.test(option) ? unknown : value,
      remove: matches.length === 1 ? remove : undefined,
    };
  });
}

function readCommand(context: SourceContext, path: string, command: SourceText): ResourceGroup[] {
  const { positionals, options } = parseArguments(command);
  const [action = '', name = UNKNOWN, chart, extraArgument] = positionals;
  if (action !== 'install' && action !== 'upgrade') return [];
  const listOptions = (pattern: RegExp): Value[] =>
    options.filter((option) => pattern.test(option.name)).map(({ value }) => createString(value));
  const locate = () => command.locate(0);
  // A workflow runs in the repository's root, and a script there or in its own directory.
  const findDirectory = (relativePath = ''): string =>
    relativePath.startsWith('..') || hasPath(context.paths, posix.join(posix.dirname(path), relativePath))
      ? posix.dirname(path)
      : '.';

  const assignments = SET_OPTIONS.flatMap((optionName) =>
    options.filter((option) => option.name === optionName),
  ).flatMap(listAssignments);
  const assignedValues = buildAssignedValues(assignments, (key, value) =>
    insertText(command, command.value.trimEnd().length, ` --set ${formatShellCommand(`${key}=${value}`)}`),
  );
  const extraLayers =
    extraArgument === undefined ? [] : [createLayer(createUnknown('an argument of the helm command', locate), false)];
  const chartDirectory = chart === undefined ? undefined : posix.join(findDirectory(`${chart}/Chart.yaml`), chart);

  return renderRelease(
    context,
    chart,
    chartDirectory && (chart?.startsWith('.') || hasPath(context.paths, `${chartDirectory}/Chart.yaml`))
      ? chartDirectory
      : undefined,
    {
      name,
      namespace: getString(listOptions(/^(?:-n|--namespace)$/).at(-1)) ?? 'default',
      version: getVersionConstraint(listOptions(/^--version$/).at(-1)),
      locate,
      listLayerSets: () =>
        listCombinations(
          listOptions(/^(?:-f|--values)$/).map((file) =>
            readReferencedFiles(context, findDirectory(getString(file)), file, parseYamlValue),
          ),
        ).map((files) => [...files.map(createFileLayer), ...extraLayers, createLayer(assignedValues, true)]),
    },
  );
}
