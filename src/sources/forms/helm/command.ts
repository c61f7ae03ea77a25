// `helm install` and `helm upgrade` in a CI workflow, a shell script or a Makefile.
import { posix } from 'node:path';
import { formatShellCommand } from '../../../util/text.ts';
import {
  createUnsupportedGroup,
  type EntryPointFinder,
  type ResourceGroup,
  type SourceContext,
} from '../../context.ts';
import { type Assignment, buildAssignedValues, createLayer, createReusedLayer } from '../../model/layers.ts';
import { type EditOptions, joinTexts, sliceText, type SourceText, UNKNOWN } from '../../model/text.ts';
import { createString, createUnknown, getString, type Value } from '../../model/value.ts';
import { hasPath, SCRIPT_PATH } from '../../paths.ts';
import { listCombinations, readReferencedFiles } from '../../references.ts';
import { insertText } from '../../syntax/lines.ts';
import { parseYamlValue } from '../../syntax/yaml/values.ts';
import { createFileLayer, getVersionConstraint, isAutoscalerChart, renderRelease } from './chart.ts';
import { findScriptVariable } from './script-variables.ts';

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
const WORD_PART = new RegExp(String.raw`(${VARIABLE.source})|\\"|["']|(?:(?!\\")[^"'$])+`, 'g');
// The options that are evaluated, or that cannot change the rendered objects. Any other is refused.
const VALUE_OPTIONS = new Set([
  ...SET_OPTIONS,
  ...`-f --values -n --namespace --version -o --output -l --labels --repo --timeout --description --history-max
  --username --password --ca-file --cert-file --key-file --keyring --name-template --burst-limit --qps --kubeconfig
  --kube-context --kube-apiserver --kube-as-user --kube-as-group --kube-ca-file --kube-token --kube-tls-server-name
  --registry-config --repository-cache --repository-config --content-cache --color --colour`.split(/\s+/),
]);
const SWITCHES = new Set(
  `-i --install -g --generate-name --reuse-values --reset-then-reuse-values --reset-values --atomic --cleanup-on-fail
  --rollback-on-failure --create-namespace --debug --dependency-update --devel --disable-openapi-validation --dry-run
  --enable-dns --force --force-conflicts --force-replace --hide-notes --hide-secret --insecure-skip-tls-verify
  --kube-insecure-skip-tls-verify --no-hooks --pass-credentials --plain-http --recreate-pods --render-subchart-notes
  --replace --server-side --skip-crds --skip-schema-validation --take-ownership --verify --wait
  --wait-for-jobs`.split(/\s+/),
);

type FindVariable = (name: string) => SourceText | undefined;

export const findHelmCommandEntryPoints: EntryPointFinder = ({ candidatePaths }) =>
  [...candidatePaths]
    .filter((path) => SCRIPT_PATH.test(path))
    .map((path) => ({ path, read: (context) => readCommands(context, path) }));

function readCommands(context: SourceContext, path: string): ResourceGroup[] {
  const text = context.readFile(path);
  if (!text) return [];
  return [...text.value.matchAll(COMMAND)].flatMap(({ indices, index }) =>
    readCommand(context, path, sliceText(text, ...(indices?.[1] ?? [0, 0])), (name) =>
      /\.(?:ba)?sh$/.test(path) ? findScriptVariable(text, name, index) : undefined,
    ),
  );
}

/** Quotes are removed, and a variable that `findVariable` lacks is unknown. An edit cannot span either. */
function evaluateWord(word: SourceText, findVariable: FindVariable): SourceText {
  const parts: (SourceText | string)[] = [];
  let quote = '';
  for (const { 0: part, 1: variable, index } of word.value.matchAll(WORD_PART)) {
    if (variable) {
      const name = /^\$\{?([a-z_]\w*)\}?$/i.exec(variable)?.[1];
      const isLiteral = quote === "'" || word.value[index - 1] === '\\';
      parts.push((name && !isLiteral && findVariable(name)) || UNKNOWN);
    } else if (part === '\\"' && quote !== "'") parts.push('"');
    else if (/^["']$/.test(part) && (quote === '' || quote === part)) quote = quote ? '' : part;
    else parts.push(sliceText(word, index, index + part.length));
  }
  return joinTexts(...parts);
}

interface CommandOption {
  name: string;
  value: SourceText;
  remove: () => EditOptions;
}

interface CommandArguments {
  positionals: string[];
  options: CommandOption[];
  /** The names of the other options, unless they are set to false. */
  switches: string[];
}

function parseArguments(command: SourceText, findVariable: FindVariable): CommandArguments {
  const words = [...command.value.matchAll(WORD)].map(({ 0: word, index }) => ({
    text: evaluateWord(sliceText(command, index, index + word.length), findVariable),
    end: index + word.length,
  }));
  const positionals: string[] = [];
  const options: CommandOption[] = [];
  const switches: string[] = [];
  for (let word = words.shift(), previousEnd = 0; word; word = words.shift()) {
    const [name = '', inlineValue] = word.text.value.split('=', 2);
    const valueWord =
      VALUE_OPTIONS.has(name) &&
      (inlineValue === undefined ? words.shift() : { ...word, text: sliceText(word.text, name.length + 1) });
    const [start, { end }] = [previousEnd, valueWord || word];
    if (valueWord) options.push({ name, value: valueWord.text, remove: () => command.splice(start, end, '') });
    else if (!name.startsWith('-')) positionals.push(word.text.value);
    else if (inlineValue !== 'false') switches.push(name);
    previousEnd = end;
  }
  return { positionals, options, switches };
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

function readCommand(
  context: SourceContext,
  path: string,
  command: SourceText,
  findVariable: FindVariable,
): ResourceGroup[] {
  const { positionals, options, switches } = parseArguments(command, findVariable);
  const hasSwitch = (...names: string[]): boolean => switches.some((option) => names.includes(option));
  const [action = '', name = UNKNOWN, chart, extraArgument] = hasSwitch('-g', '--generate-name')
    ? positionals.toSpliced(1, 0, UNKNOWN)
    : positionals;
  const unknownOption = switches.find((option) => !SWITCHES.has(option));
  // The value of an unknown option is among the positional arguments, and shifts them.
  if (!(unknownOption ? positionals : [action]).some((word) => word === 'install' || word === 'upgrade')) return [];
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
  const reusedLayers =
    hasSwitch('--reuse-values', '--reset-then-reuse-values') && !hasSwitch('--reset-values')
      ? [createReusedLayer(locate, hasSwitch('--reuse-values'))]
      : [];
  const chartDirectory = chart === undefined ? undefined : posix.join(findDirectory(`${chart}/Chart.yaml`), chart);

  const groups = renderRelease(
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
        ).map((files) => [
          ...reusedLayers,
          ...files.map(createFileLayer),
          ...extraLayers,
          createLayer(assignedValues, true),
        ]),
    },
  );
  return unknownOption && (groups.length > 0 || positionals.some(isAutoscalerChart))
    ? [createUnsupportedGroup(`the option ${unknownOption}`, locate)]
    : groups;
}
