import { escapeControlCharacters, formatCount } from '../../util/text.ts';
import { parseArn } from '../model/cluster.ts';
import { getAdvice, formatStatusLabel, getSeverity, type Outcome, sortByStatus } from '../model/outcome.ts';
import { SEVERITIES, type Severity, type SyncStatus } from '../model/reasons.ts';

/** A plain-text message for an operator. In a digest, `status` and `severity` are the most severe of its outcomes. */
export interface Alert {
  subject: string;
  text: string;
  status: SyncStatus;
  severity: Severity;
}

// An SNS subject must be shorter than 100 characters.
const MAX_NAME_LENGTH = 40;

// An SNS message has at most 256 KiB, and a character can take 3 bytes.
const MAX_TEXT_LENGTH = 60_000;

/** Any other outcome waits for the next digest. A failure after a patch leaves the new image with no rollback. */
export const isUrgent = ({ status, previousImage }: Outcome): boolean =>
  status === 'rolled-back' || status === 'unhealthy' || (status === 'failed' && previousImage !== undefined);

export function formatAlert(outcome: Outcome): Alert {
  const { cluster, kubernetesVersion, message, image, desiredImage, previousImage, findings } = outcome;
  const { name = '', account, region } = parseArn(cluster) ?? {};
  const clusterLabel = name === '*' ? `${account} ${region}` : name.slice(0, MAX_NAME_LENGTH);
  const fields = {
    Cluster: cluster,
    Kubernetes: kubernetesVersion,
    Image: image,
    Previous: previousImage !== image && previousImage,
    Desired: desiredImage !== image && desiredImage,
    'Pull request': outcome.pullRequestUrl,
  };
  const advice = getAdvice(outcome);
  const paragraphs = [
    message,
    Object.entries(fields)
      .flatMap(([label, value]) => (value ? `${label}: ${value}` : []))
      .join('\n'),
    ...findings.map(({ severity, code, message: findingMessage, fix }) =>
      [`${severity} ${code}: ${findingMessage}`, fix].filter(Boolean).join('\n'),
    ),
    ...(advice ? [`Next: ${advice}`] : []),
  ];
  return {
    subject: `Cluster Autoscaler on ${clusterLabel}: ${formatStatusLabel(outcome)}`,
    text: escapeControlCharacters(paragraphs.join('\n\n')),
    status: outcome.status,
    severity: getSeverity(outcome),
  };
}

/** One line for each cluster, followed by the details of those that need attention. Undefined if there is no outcome. */
export function formatDigest(unsortedOutcomes: Outcome[]): Alert | undefined {
  const outcomes = sortByStatus(unsortedOutcomes);
  const [first, second] = outcomes;
  if (!first || !second) return first && formatAlert(first);

  const counts = [...Map.groupBy(outcomes, ({ status }) => status)].map(
    ([status, { length }]) => `${length} ${status}`,
  );
  const lines = outcomes.map((outcome) =>
    [formatStatusLabel(outcome), outcome.cluster, outcome.pullRequestUrl].filter(Boolean).join('  '),
  );
  const details = outcomes.map(formatAlert).filter(({ severity }) => severity !== 'info');
  const paragraphs = [
    counts.join(', '),
    escapeControlCharacters(lines.join('\n')),
    ...details.map(({ subject, text }) => `${subject}\n\n${text}`),
  ];
  return {
    subject: `Cluster Autoscaler: ${formatCount(outcomes.length, 'cluster')} changed`,
    text: truncateText(paragraphs.join('\n\n---\n\n'), MAX_TEXT_LENGTH),
    status: first.status,
    severity: SEVERITIES.find((severity) => details.some((alert) => alert.severity === severity)) ?? 'info',
  };
}

export const truncateText = (text: string, maxLength: number): string =>
  text.length <= maxLength
    ? text
    : `${text.slice(0, Math.max(0, text.lastIndexOf('\n', maxLength)))}\n... Run: eks-autoscaler-sync status`;
