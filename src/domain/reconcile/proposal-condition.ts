// How the result of a proposal shows in a cluster's outcome.
import { isSourceChangeFinding } from '../autoscaler/owner.ts';
import { formatSource, type GitSource } from '../model/git-source.ts';
import { createCondition, type Finding, type OutcomeDetails } from '../model/outcome.ts';
import type { ProposalRecord, ProposalResult } from './proposal.ts';

/** If the update is a controller's to apply, the result decides the status. Otherwise it only adds findings. */
export function applyProposalResult(
  condition: OutcomeDetails,
  { pendingTag, result }: ProposalRecord,
  source: GitSource,
  isPassive: boolean,
): OutcomeDetails {
  const isDecisive = isPassive && pendingTag !== undefined && condition.status === 'drifted';
  const replacement = isDecisive ? createResultCondition(result, formatSource(source), pendingTag) : undefined;
  const isChangeAutomated = ['open', 'planned', 'unchanged'].includes(result.kind);
  const findings = (condition.findings ?? []).filter(
    (finding) => !(isChangeAutomated && isSourceChangeFinding(finding)),
  );
  if (result.message && result.message !== replacement?.message)
    findings.push(createResultFinding(result, result.message));
  if (result.diff) {
    const message = `The pull request for ${formatSource(source)} makes this change:`;
    findings.push({ code: 'source-change', severity: 'info', message, fix: result.diff });
  }
  return { ...condition, ...replacement, pullRequestUrl: result.url, findings };
}

function createResultCondition(
  { kind, message = '' }: ProposalResult,
  source: string,
  tag: string,
): OutcomeDetails | undefined {
  switch (kind) {
    case 'open':
      return createCondition('drifted', 'pull-request-open', `A pull request changes ${source}.`);
    case 'planned':
      return createCondition('drifted', 'plan', 'A pull request would be opened.');
    case 'unchanged':
      return createCondition('drifted', 'source-not-applied', `${source} needs no change for ${tag}.`);
    case 'rejected':
      return createCondition('drifted', 'pull-request-closed', message);
    case 'shared':
      return createCondition('blocked', 'shared-source', message);
    case 'unsupported':
      return createCondition('blocked', 'unsupported-source', message);
    case 'failed':
      return undefined;
  }
}

const createResultFinding = ({ kind }: ProposalResult, message: string): Finding => ({
  code: kind === 'shared' ? 'shared-source' : 'no-pull-request',
  severity: kind === 'rejected' ? 'info' : 'warning',
  message,
});
