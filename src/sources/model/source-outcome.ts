// The outcome for one declaration.
import { formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import { buildOutcome, createCondition, type Outcome, type OutcomeDetails } from '../../domain/model/outcome.ts';
import { formatMinor, type Minor } from '../../domain/model/version.ts';
import { formatExcerpt } from '../../util/text.ts';
import type { Change } from '../edit/changes.ts';
import type { Declaration, UnsupportedDeclaration } from './declaration.ts';
import { describeUnknownTag } from './render-chart.ts';
import { formatLocation, UNKNOWN } from './text.ts';

export interface EditSummary {
  path: string;
  line: number;
  action: string;
  reason: string;
  fixes?: Change['fixes'];
}

export interface SourceOutcome extends Outcome {
  /** The `file:line` of the declaration. */
  source?: string;
  /** The file from which its tool starts, if that is another. */
  entryPoint?: string;
  edits?: EditSummary[];
}

export function buildSourceOutcome(
  declaration: Declaration,
  entryPoint: string,
  minor: Minor,
  condition: OutcomeDetails,
): SourceOutcome {
  const autoscaler = declaration.kind === 'installation' ? declaration.autoscaler : undefined;
  const hasUnknownTag = declaration.kind === 'installation' && describeUnknownTag(declaration) !== undefined;
  const subject = {
    cluster: autoscaler ? formatExcerpt(formatNamespacedName(autoscaler)) : '*/*',
    kubernetesVersion: formatMinor(minor),
    image: autoscaler?.image.replace(/:$/, hasUnknownTag ? `:${UNKNOWN}` : ''),
  };
  return {
    ...buildOutcome(subject, condition),
    source: formatLocation(declaration.location),
    entryPoint: entryPoint === declaration.location.path ? undefined : entryPoint,
  };
}

/** `description` may quote an expression. It ends at the first string, heredoc or comment, which can hold a secret. */
const formatCause = (description: string): string =>
  formatExcerpt(description.replace(/(?:["#]|<<|(?<=[\s(,[{])\/[/*]).*/s, '...'));

/** `change` tells the operator what to do instead, unless the cause has its own advice. */
export const createUnsupportedCondition = (
  { cause, location }: UnsupportedDeclaration,
  change: string,
): OutcomeDetails =>
  createCondition(
    'blocked',
    'unsupported-source',
    `${formatLocation(cause.locate() ?? location)}: the image cannot be evaluated, because it depends on ${formatCause(cause.description)}. ${cause.advice ?? change}`,
  );
