import { escapeControlCharacters, formatCount } from '../../util/text.ts';
import { parseArn } from '../model/cluster.ts';
import {
  getAdvice,
  formatStatusLabel,
  getSeverity,
  isErrorFinding,
  type Outcome,
  sortByStatus,
} from '../model/outcome.ts';
import { SEVERITIES, type Severity, type SyncStatus } from '../model/reasons.ts';

/** A part of a message that is never split. */
interface AlertEntry {
  /** Precedes the entry. */
  separator: string;
  /** The complete text, followed by any shorter alternative. */
  variants: string[];
}

/** A plain-text message for an operator. In a digest, `status` and `severity` are the most severe of its outcomes. */
export interface Alert {
  subject: string;
  /** In descending order of importance. */
  entries: AlertEntry[];
  /** `entries`, within the size limit of SNS. */
  text: string;
  status: SyncStatus;
  severity: Severity;
}

// An SNS subject must be shorter than 100 characters.
const MAX_NAME_LENGTH = 40;

// An SNS message has at most 256 KiB, and a character can take 3 bytes.
const MAX_TEXT_LENGTH = 60_000;

// Fits in a chat message, even if escaping expands every character.
const MAX_SHORT_MESSAGE_LENGTH = 500;

const OMISSION_NOTICE = '\n\nShortened to fit. For the rest, run: eks-autoscaler-sync status';

const createEntry = (separator: string, ...variants: string[]): AlertEntry => ({
  separator,
  variants: variants.map(escapeControlCharacters),
});

/** Any other outcome waits for the next digest. A failure after a patch leaves the new image with no rollback. */
export const isUrgent = ({ status, previousImage }: Outcome): boolean =>
  status === 'rolled-back' || status === 'unhealthy' || (status === 'failed' && previousImage !== undefined);

export function formatAlert(outcome: Outcome): Alert {
  const { cluster, kubernetesVersion, message, image, desiredImage, previousImage, findings } = outcome;
  const { name = '', account, region } = parseArn(cluster) ?? {};
  const clusterLabel = name === '*' ? `${account} ${region}` : name.slice(0, MAX_NAME_LENGTH);
  const fields = Object.entries({
    Cluster: cluster,
    Kubernetes: kubernetesVersion,
    Image: image,
    Previous: previousImage !== image && previousImage,
    Desired: desiredImage !== image && desiredImage,
    'Pull request': outcome.pullRequestUrl,
  }).flatMap(([label, value]) => (value ? `${label}: ${value}` : []));
  const advice = getAdvice(outcome);
  const entries = [
    createEntry('', message, `${message.slice(0, MAX_SHORT_MESSAGE_LENGTH).toWellFormed()}...`),
    createEntry('\n\n', fields.join('\n')),
    ...(advice ? [createEntry('\n\n', `Next: ${advice}`)] : []),
    ...findings.map(({ severity, code, message: findingMessage, fix }) => {
      const summary = `${severity} ${code}: ${findingMessage}`;
      return createEntry('\n\n', ...(fix ? [`${summary}\n${fix}`] : []), summary);
    }),
  ];
  return {
    subject: `Cluster Autoscaler on ${clusterLabel}: ${formatStatusLabel(outcome)}`,
    entries,
    text: joinEntries(entries, MAX_TEXT_LENGTH),
    status: outcome.status,
    severity: getSeverity(outcome),
  };
}

const needsAction = (outcome: Outcome): boolean =>
  getSeverity(outcome) !== 'info' || outcome.findings.some(isErrorFinding);

const getSeverityRank = (outcome: Outcome): number => SEVERITIES.indexOf(getSeverity(outcome));

const createSummaryEntries = (outcomes: Outcome[], firstSeparator: string): AlertEntry[] =>
  outcomes.map((outcome, index) =>
    createEntry(
      index === 0 ? firstSeparator : '\n',
      [formatStatusLabel(outcome), outcome.cluster, outcome.pullRequestUrl].filter(Boolean).join('  '),
    ),
  );

function createDetailEntry(outcome: Outcome): AlertEntry {
  const findings = outcome.findings.map((finding) => ({ ...finding, fix: undefined }));
  const alerts = [outcome, { ...outcome, findings }].map(formatAlert);
  return createEntry('\n\n---\n\n', ...alerts.map(({ subject, text }) => `${subject}\n\n${text}`));
}

/** The clusters that need action, then their details, then the other clusters. Undefined if there is no outcome. */
export function formatDigest(unsortedOutcomes: Outcome[]): Alert | undefined {
  const outcomes = sortByStatus(unsortedOutcomes);
  const [first, second] = outcomes;
  if (!first || !second) return first && formatAlert(first);

  const counts = [...Map.groupBy(outcomes, ({ status }) => status)].map(
    ([status, { length }]) => `${length} ${status}`,
  );
  const actionable = outcomes.filter(needsAction).toSorted((a, b) => getSeverityRank(a) - getSeverityRank(b));
  const routine = outcomes.filter((outcome) => !needsAction(outcome));
  const entries = [
    createEntry('', counts.join(', ')),
    ...createSummaryEntries(actionable, '\n\nAction needed:\n'),
    ...actionable.map(createDetailEntry),
    ...createSummaryEntries(routine, '\n\nNo action needed:\n'),
  ];
  return {
    subject: `Cluster Autoscaler: ${formatCount(outcomes.length, 'cluster')} changed`,
    entries,
    text: joinEntries(entries, MAX_TEXT_LENGTH),
    status: first.status,
    severity: getSeverity(actionable[0] ?? first),
  };
}

/** Joins whole entries, up to the first that has no variant within `maxLength`. The limit applies after `escapeText`. */
export function joinEntries(entries: AlertEntry[], maxLength: number, escapeText = (text: string) => text): string {
  let [text, isShortened] = ['', false];
  for (const { separator, variants } of entries) {
    const remainingLength = maxLength - OMISSION_NOTICE.length - text.length;
    const candidates = variants.map((variant) => escapeText(separator + variant));
    const selected = candidates.find(({ length }) => length <= remainingLength);
    isShortened ||= selected !== candidates[0];
    if (selected === undefined) break;
    text += selected;
  }
  return isShortened ? text + OMISSION_NOTICE : text;
}
