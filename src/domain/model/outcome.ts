import type { ExternalErrorReason } from '../../util/errors.ts';
import { getKeys } from '../../util/objects.ts';
import type { FindingCode } from './findings.ts';
import {
  getReasonDetails,
  type Reason,
  SEVERITIES,
  type Severity,
  STATUSES,
  type SyncStatus,
  type UnknownCode,
} from './reasons.ts';
import type { Settings } from './settings.ts';

export interface Finding {
  /** A reason, if `unhealthy` has taken its place in the outcome. */
  code: FindingCode | Reason | UnknownCode;
  severity: Severity;
  message: string;
  fix?: string;
}

/** The record that is logged, published, stored and printed for a reconciliation. */
export interface Outcome {
  cluster: string;
  kubernetesVersion?: string;
  status: SyncStatus;
  reason?: Reason | UnknownCode;
  message: string;
  /** The Deployment's current image. */
  image?: string;
  desiredImage?: string;
  previousImage?: string;
  pullRequestUrl?: string;
  /** The next opening of a maintenance window, in ISO 8601. */
  windowOpensAt?: string;
  findings: Finding[];
}

type SubjectField = 'cluster' | 'kubernetesVersion' | 'image';

/** The part of an outcome that a decision gives. `buildOutcome` adds its subject. */
export type OutcomeDetails = Omit<Outcome, SubjectField | 'findings'> & Partial<Pick<Outcome, 'findings'>>;

export const createCondition = (status: SyncStatus, reason: Reason, message: string): OutcomeDetails => ({
  status,
  reason,
  message,
});

export const createFailedCondition = ({
  reason,
  message,
}: {
  reason: ExternalErrorReason;
  message: string;
}): OutcomeDetails => createCondition('failed', reason, message);

export function buildOutcome(subject: Pick<Outcome, SubjectField>, condition: OutcomeDetails): Outcome {
  const { cluster, kubernetesVersion, image } = subject;
  const {
    status,
    reason,
    message,
    desiredImage,
    previousImage,
    pullRequestUrl,
    windowOpensAt,
    findings = [],
  } = condition;
  return {
    cluster,
    kubernetesVersion,
    status,
    reason,
    message,
    image,
    desiredImage,
    previousImage,
    pullRequestUrl,
    windowOpensAt,
    findings: findings.toSorted(compareBySeverity),
  };
}

export const compareBySeverity = (a: Finding, b: Finding): number =>
  SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);

export const isErrorFinding = ({ severity }: Finding): boolean => severity === 'error';

export const createNotCheckedFinding = (message: string, severity: Severity = 'warning'): Finding => ({
  code: 'not-checked',
  severity,
  message,
});

const IGNORED_SUFFIX = ' (Ignored.)';

/** Lowers each finding whose code is in `ignoreFindings` to `info`, so that it does not block. It is idempotent. */
export const applyIgnoredFindings = ({ ignoreFindings }: Settings, findings: Finding[]): Finding[] =>
  findings.map((finding) =>
    ignoreFindings.includes(finding.code) && !(finding.severity === 'info' && finding.message.endsWith(IGNORED_SUFFIX))
      ? { ...finding, severity: 'info', message: finding.message + IGNORED_SUFFIX }
      : finding,
  );

export const getSeverity = ({ reason }: OutcomeDetails): Severity =>
  getReasonDetails(reason)?.severity ?? (reason ? 'warning' : 'info');

/** The advice for a reason that needs an operator's action, unless a finding already has the fix. */
export function getAdvice({ status, reason, findings, pullRequestUrl }: Outcome): string | undefined {
  const details = getReasonDetails(reason);
  const hasPullRequest = pullRequestUrl !== undefined && !findings.some(({ code }) => code === 'no-pull-request');
  if (hasPullRequest && (reason === 'missing-rbac' || reason === 'removed-flag'))
    return 'Review and merge the pull request, which fixes this.';
  if (!details || details.severity === 'info' || findings.some(({ code }) => code === reason)) return undefined;
  if (status === 'rolled-back')
    return `${details.advice} \`--force\` on \`sync\` or \`backfill\` then retries at once.`;
  return hasPullRequest && status === 'unhealthy'
    ? `If the pull request reverts the image, merge it now. ${details.advice}`
    : details.advice;
}

export const isInSyncOrSkipped = ({ status }: OutcomeDetails): boolean => status === 'in-sync' || status === 'skipped';

export const formatStatusLabel = ({ status, reason }: OutcomeDetails): string =>
  reason ? `${status} (${reason})` : status;

export const hasSameLabel = (a: OutcomeDetails, b: OutcomeDetails): boolean =>
  formatStatusLabel(a) === formatStatusLabel(b);

const STATUS_ORDER = getKeys(STATUSES);

export const sortByStatus = <Row extends Outcome>(outcomes: Row[]): Row[] =>
  outcomes.toSorted(
    (a, b) => STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status) || (a.cluster < b.cluster ? -1 : 1),
  );

export type FailOn = 'drifted' | 'blocked';

/** Returns 1 if an operation failed, else 2 if a change is required, else 0. With `failOn` set to `blocked`, drift alone gives 0. */
export function getExitCode(outcomes: Outcome[], failOn: FailOn = 'drifted'): number {
  const codes = new Set<number>(
    outcomes.map(({ status }) => (status === 'drifted' && failOn === 'blocked' ? 0 : STATUSES[status].exitCode)),
  );
  if (codes.has(1)) return 1;
  return codes.has(2) || outcomes.some(({ findings }) => findings.some(isErrorFinding)) ? 2 : 0;
}
