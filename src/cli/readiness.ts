// The conclusion of `plan --kubernetes-version`: whether each autoscaler can follow its cluster to that version.
import { parseArn } from '../domain/model/cluster.ts';
import { parseImage } from '../domain/model/image.ts';
import { isErrorFinding, type Outcome, sortByStatus } from '../domain/model/outcome.ts';
import { formatMinor, type Minor, parseTagMinor } from '../domain/model/version.ts';
import { NEWEST_KNOWN_MINOR } from '../domain/releases/releases.ts';
import { formatCount } from '../util/text.ts';

const MAX_NAMED_CLUSTERS = 5;

export interface Readiness {
  hasUnreadyCluster: boolean;
  summary: string;
}

/** Returns the reason or finding code that keeps a cluster from being ready for `minor`, if there is one. */
function findUnreadyCause({ status, reason, findings, desiredImage = '' }: Outcome, minor: Minor): string | undefined {
  if (status !== 'in-sync' && status !== 'drifted') return reason ?? status;
  // `ignoreFindings` lowers a finding to `info`.
  const finding =
    findings.find(isErrorFinding) ??
    findings.find(({ code, severity }) => code === 'not-checked' && severity !== 'info');
  if (finding) return finding.code;
  if (minor > NEWEST_KNOWN_MINOR) return 'not-checked';
  const hasImage = reason !== 'no-image' && parseTagMinor(parseImage(desiredImage).tag) === minor;
  return hasImage ? undefined : `no v${formatMinor(minor)} image`;
}

/** A cluster with no autoscaler to update is ready. */
export const isReady = (outcome: Outcome, minor: Minor): boolean =>
  outcome.status === 'skipped' || !findUnreadyCause(outcome, minor);

/** `unreviewedArns` are the clusters that the service does not patch, so that admission policies had no patch to review. */
export function evaluateReadiness(outcomes: Outcome[], minor: Minor, unreviewedArns: string[] = []): Readiness {
  const version = `Kubernetes ${formatMinor(minor)}`;
  const evaluated = sortByStatus(outcomes).filter(({ status }) => status !== 'skipped');
  if (evaluated.length === 0) return { hasUnreadyCluster: false, summary: `No autoscaler was checked for ${version}.` };

  const outcomesByName = Map.groupBy(outcomes, ({ cluster }) => parseArn(cluster)?.name);
  const formatName = ({ cluster }: Outcome): string => {
    const name = parseArn(cluster)?.name;
    return name && outcomesByName.get(name)?.length === 1 ? name : cluster;
  };

  const unreadyLabels = evaluated
    .toSorted((a, b) => Number(b.status === 'blocked') - Number(a.status === 'blocked'))
    .flatMap((outcome) => {
      const cause = findUnreadyCause(outcome, minor);
      return cause ? `${formatName(outcome)} (${cause})` : [];
    });
  if (unreadyLabels.length > 0) {
    const share = `${unreadyLabels.length} of ${formatCount(evaluated.length, 'cluster')}`;
    return { hasUnreadyCluster: true, summary: `Not ready for ${version} on ${share}: ${formatList(unreadyLabels)}.` };
  }

  const unreviewedArnSet = new Set(unreviewedArns);
  const namesWithoutDryRun = evaluated.filter(({ cluster }) => unreviewedArnSet.has(cluster)).map(formatName);
  const admissionNote =
    namesWithoutDryRun.length > 0
      ? ` Admission policies were not checked where the service does not write the image: ${formatList(namesWithoutDryRun)}.`
      : '';
  return {
    hasUnreadyCluster: false,
    summary: `Ready for ${version}: no blocker was found on ${formatCount(evaluated.length, 'cluster')}.${admissionNote}`,
  };
}

function formatList(labels: string[]): string {
  const omittedCount = labels.length - MAX_NAMED_CLUSTERS;
  return labels.slice(0, MAX_NAMED_CLUSTERS).join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '');
}
