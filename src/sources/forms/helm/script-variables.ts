// The variables of a shell script whose value is certain at a command.
import { createComputedText, sliceText, type SourceText } from '../../model/text.ts';

const BLOCK_START = /(?:^|[;&|(])[ \t]*(?:if|case|for|while|until|select)\s|[{(][ \t]*$|<</gm;
const BLOCK_END = /(?:^|;)[ \t]*(?:fi|esac|done)\b|^[ \t]*[})]/gm;
const INCLUSION = /(?:^|[;&|]|\b(?:then|else|do))[ \t]*(?:source|\.|eval)[ \t]/m;

const countMatches = (content: string, pattern: RegExp): number => content.match(pattern)?.length ?? 0;

/**
 * The value of `name` at `offset`, if the script assigns it once, unconditionally, to a literal. It is editable only if
 * nothing else can read it.
 */
export function findScriptVariable(script: SourceText, name: string, offset: number): SourceText | undefined {
  const content = script.value.replace(/^[ \t]*#.*/gm, (comment) => ' '.repeat(comment.length));
  const assignment = new RegExp(
    String.raw`(?<!(?:\\|&&|\|)\s*\n)^(export |readonly )?${name}=(["']?)([\w./:@+-]+)\2(?:[ \t]+#.*|[ \t]*)$`,
    'dm',
  ).exec(content);
  const range = assignment?.indices?.[3];
  if (!assignment || !range || assignment.index > offset) return undefined;

  const prefix = content.slice(0, assignment.index);
  const readCount = countMatches(content, new RegExp(String.raw`\$(?:${name}\b|\{${name}\})`, 'g'));
  const isCertain =
    countMatches(content, new RegExp(String.raw`(?<![\w./-])${name}(?![\w-])`, 'g')) === readCount + 1 &&
    countMatches(prefix, BLOCK_START) === countMatches(prefix, BLOCK_END) &&
    !INCLUSION.test(content.slice(assignment.index, offset));
  if (!isCertain) return undefined;
  const text = sliceText(script, ...range);
  return readCount === 1 && assignment[1] !== 'export '
    ? text
    : { ...createComputedText(text.value), locate: text.locate };
}
