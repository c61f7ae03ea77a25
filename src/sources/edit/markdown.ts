// The Markdown body of a pull request. Text from a repository or a registry is escaped, so that it stays text.
import { parseImage } from '../../domain/model/image.ts';
import { type Finding, formatStatusLabel, isInSyncOrSkipped } from '../../domain/model/outcome.ts';
import { escapeControlCharacters } from '../../util/text.ts';
import type { SourceOutcome } from '../model/source-outcome.ts';

// GitHub rejects a body of more than 65,536 characters.
const MAX_LENGTH = 58_000;

/** Code is never a mention, a link, a reference or a command. Its delimiter is longer than any run of backticks in it. */
export function formatCode(text: string): string {
  const content = escapeControlCharacters(text.replace(/\s+/g, ' '));
  const delimiter = '`'.repeat(1 + Math.max(0, ...content.matchAll(/`+/g).map(([run]) => run.length)));
  return delimiter.length > 1 ? `${delimiter} ${content} ${delimiter}` : `${delimiter}${content}${delimiter}`;
}

/** Any word that has more than letters, digits, hyphens and final punctuation becomes code. */
const formatText = (text: string): string =>
  text
    .split(/\s+/)
    .map((word) => {
      const [, open = '', content = '', close = ''] = /^(\(?)(.*?)([).,:;]*)$/.exec(word) ?? [];
      return /^(?:[a-z\d][a-z\d'-]*)?$/i.test(content) ? word : `${open}${formatCode(content)}${close}`;
    })
    .join(' ');

const capitalizeText = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function formatMarkdownFinding({ severity, code, message, fix }: Finding): string {
  // The links are built from release numbers.
  const links =
    code === 'release-notes' ? fix?.split('\n').map((url) => `[${url.split('-').at(-1)}](${url})`) : undefined;
  return `- **${severity}** ${formatCode(code)}: ${formatText(message)}${links ? ` ${links.join(', ')}` : ''}`;
}

function formatOutcome(outcome: SourceOutcome): string[] {
  const { source = '', entryPoint, image, previousImage = image, desiredImage, edits, findings, message } = outcome;
  const [fromTag, toTag] = [previousImage, desiredImage].map((reference) => reference && parseImage(reference).tag);
  return [
    `### ${formatCode(source)}${entryPoint ? `, through ${formatCode(entryPoint)}` : ''}`,
    edits
      ? `The autoscaler ${fromTag === toTag ? 'stays on' : `goes from ${fromTag ? formatCode(fromTag) : 'a default tag'} to`} ${formatCode(toTag ?? '')}.`
      : `**Not changed: ${formatStatusLabel(outcome)}.** ${formatText(message)}`,
    (edits ?? [])
      .map(
        ({ path, line, action, reason }) =>
          `- ${formatCode(`${path}:${line}`)}: ${formatText(capitalizeText(action))}, because ${formatText(reason)}.`,
      )
      .join('\n'),
    findings.length > 0 ? `Preflight:\n\n${findings.map(formatMarkdownFinding).join('\n')}` : '',
  ].filter(Boolean);
}

/** `introduction` holds paragraphs of Markdown. */
export function formatPullRequestBody(outcomes: SourceOutcome[], introduction: string[] = []): string {
  const sections = [
    ...introduction,
    ...outcomes.filter((outcome) => !isInSyncOrSkipped(outcome)).map((outcome) => formatOutcome(outcome).join('\n\n')),
  ];
  let body = `## Cluster Autoscaler for Kubernetes ${outcomes[0]?.kubernetesVersion}`;
  for (const [index, section] of sections.entries()) {
    if (body.length + section.length > MAX_LENGTH)
      return `${body}\n\n${sections.length - index} more sections are omitted.`;
    body += `\n\n${section}`;
  }
  return sections.length > 0 ? body : `${body}\n\nNothing needs to change.`;
}
