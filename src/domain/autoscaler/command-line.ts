import { hash } from 'node:crypto';
import parseShell from 'shell-quote/parse.js';

export interface Flag {
  name: string;
  /** From `--name=value`, the only form in which a boolean flag takes a value. */
  inlineValue?: string;
  /** From `--name value`. */
  nextArgument?: string;
}

const isAutoscalerExecutable = (argument: unknown): boolean =>
  typeof argument === 'string' && /(?:^|\/)cluster-autoscaler$/.test(argument);
const isShellExecutable = (argument: string): boolean => /(?:^|\/)(?:ba|da|a|z)?sh$/.test(argument);

/** Returns the arguments after the autoscaler's executable, or undefined if `command` does not start it. */
export function getAutoscalerArguments(command: string[], environment: Map<string, string>): string[] | undefined {
  const scriptIndex = command.some(isShellExecutable)
    ? command.findIndex((argument) => /^-[a-z]*c[a-z]*$/.test(argument)) + 1
    : 0;
  if (scriptIndex > 0)
    return findScriptArguments(command[scriptIndex] ?? '', command.slice(scriptIndex + 2), environment);

  // A launcher such as `tini --` may come first. After a flag, the name is only that flag's value.
  const executableIndex = command.findIndex(
    (argument) => isAutoscalerExecutable(argument) || /^-[^-]|^--./.test(argument),
  );
  return isAutoscalerExecutable(command[executableIndex]) && !command[executableIndex]?.startsWith('-')
    ? command.slice(executableIndex + 1)
    : undefined;
}

function findScriptArguments(
  script: string,
  positionalArguments: string[],
  environment: Map<string, string>,
): string[] | undefined {
  const commands = script
    .replace(/\\\r?\n/g, ' ')
    .split('\n')
    .flatMap((line) => parseShellCommands(line, environment));
  const argv = commands
    .map((command) => command.slice(command.findIndex((argument) => !/^(?:exec|env|then|do|\w+=.*)$/.test(argument))))
    .findLast(([program]) => isAutoscalerExecutable(program));
  return argv?.slice(1).flatMap((argument) => (argument === '$@' ? positionalArguments : argument));
}

function parseShellCommands(line: string, environment: Map<string, string>): string[][] {
  // shell-quote parses the parentheses of `$(...)` as the end of a command, and throws on some `${` forms.
  const simplifiedLine = line.replace(/\$\([^()]*\)/g, '$$UNKNOWN').replace(/\$\{(?!\w+\}|@\})/g, '$$UNKNOWN{');
  const commands: string[][] = [[]];
  for (const token of parseShell(simplifiedLine, (name) => environment.get(name) ?? `$${name}`)) {
    if (typeof token === 'string') commands.at(-1)?.push(token);
    else if ('pattern' in token) commands.at(-1)?.push(token.pattern);
    else commands.push([]);
  }
  return commands;
}

export const parseFlags = (argv: string[]): Flag[] =>
  argv.flatMap((argument, index) => {
    // A name with a space, as in the single argument `--name value`, is an unknown flag to the autoscaler.
    const [, name, inlineValue] = /^--([\w-]+(?:\s[^=]*)?)(?:=(.*))?$/s.exec(argument) ?? [];
    const nextArgument = argv[index + 1];
    if (name === undefined) return [];
    // The autoscaler reads an underscore in a flag's name as a hyphen.
    return {
      name: name.replaceAll('_', '-'),
      inlineValue,
      nextArgument: nextArgument?.startsWith('--') ? undefined : nextArgument,
    };
  });

const findLastFlag = (flags: Flag[], name: string): Flag | undefined => flags.findLast((flag) => flag.name === name);

export const hasFlag = (flags: Flag[], name: string): boolean => findLastFlag(flags, name) !== undefined;

/** The value of a flag that is not boolean, in either form. */
export const getArgumentValue = ({ inlineValue, nextArgument }: Flag): string | undefined =>
  inlineValue ?? nextArgument;

export function getFlagValue(flags: Flag[], name: string): string | undefined {
  const flag = findLastFlag(flags, name);
  return flag && getArgumentValue(flag);
}

/** Returns every value of a repeatable flag. */
export const getFlagValues = (flags: Flag[], name: string): string[] =>
  flags.filter((flag) => flag.name === name).flatMap((flag) => getArgumentValue(flag) ?? []);

/** Returns the value of a boolean flag, or undefined if it is not set. */
export function getBooleanFlag(flags: Flag[], name: string): boolean | undefined {
  const flag = findLastFlag(flags, name);
  return flag && !/^(?:0|f|false)$/i.test(flag.inlineValue ?? 'true');
}

export const usesAws = (flags: Flag[]): boolean =>
  !/^(?!aws$)[a-z]+$/.test(getFlagValue(flags, 'cloud-provider') ?? 'aws');

export const usesPriorityExpander = (flags: Flag[]): boolean =>
  getFlagValue(flags, 'expander')?.split(',').includes('priority') ?? false;

/** The hash is stored in the rollout state, so the key names of its input must not change. */
export const hashFlags = (flags: Flag[]): string =>
  hash(
    'sha256',
    JSON.stringify(
      flags.map(({ name, inlineValue, nextArgument }) => ({ name, joined: inlineValue, next: nextArgument })),
    ),
  ).slice(0, 16);
