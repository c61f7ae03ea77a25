// Formats outcomes for a terminal.
import { parseArn } from '../domain/model/cluster.ts';
import { parseImage } from '../domain/model/image.ts';
import {
  getAdvice,
  getExitCode,
  isInSyncOrSkipped,
  formatStatusLabel,
  type Outcome,
  getSeverity,
  sortByStatus,
} from '../domain/model/outcome.ts';
import type { Reason, UnknownCode } from '../domain/model/reasons.ts';
import { formatCount, formatExcerpt } from '../util/text.ts';
import { formatFinding, MAX_DETAILED_COUNT, SEVERITY_COLOURS } from './findings.ts';
import type { CommonOptions } from './options.ts';
import { type Line, printLines, printJson, TERMINAL_WIDTH, wrapText } from './terminal.ts';

interface Column<Row> {
  title: string;
  formatCell: (row: Row) => string;
  /** True if the cells may be truncated to fit the terminal. */
  isTruncatable?: boolean;
}

export interface ReportOptions<Row> {
  /** More lines for a row's details. */
  formatRowDetails?: (row: Row) => Line[];
  columns?: Column<Row>[];
  /** Replaces the default advice for these reasons. */
  advice?: Partial<Record<Reason | UnknownCode, string>>;
}

/** Prints the outcomes, worst first, and returns the exit code. */
export function printOutcomes<Row extends Outcome>(
  outcomes: Row[],
  { json, failOn }: CommonOptions,
  reportOptions: ReportOptions<Row> = {},
): number {
  if (json) printJson(sortByStatus(outcomes));
  else printLines(formatOutcomes(outcomes, reportOptions));
  return getExitCode(outcomes, failOn);
}

export function formatOutcomes<Row extends Outcome>(
  unsortedOutcomes: Row[],
  { columns = [], advice, formatRowDetails }: ReportOptions<Row> = {},
): Line[] {
  if (unsortedOutcomes.length === 0) return ['No clusters were found.'];
  const outcomes = sortByStatus(unsortedOutcomes);
  const detailedOutcomes = outcomes.filter((outcome) => outcomes.length === 1 || hasDetails(outcome));
  const omittedCount = detailedOutcomes.length - MAX_DETAILED_COUNT;
  return [
    ...formatTable(outcomes, columns),
    ...detailedOutcomes
      .slice(0, MAX_DETAILED_COUNT)
      .flatMap((outcome) => formatDetails(outcome, advice, formatRowDetails?.(outcome))),
    ...(omittedCount > 0 ? ['', `For the details of ${omittedCount} more, name them or add --json.`] : []),
    '',
    ...wrapText(formatSummary(outcomes)),
  ];
}

const hasDetails = (outcome: Outcome): boolean => outcome.findings.length > 0 || !isInSyncOrSkipped(outcome);

/** `check` names Deployments instead, as `namespace/name`. */
const areClusters = (outcomes: Outcome[]): boolean =>
  outcomes.some(({ cluster }) => cluster.startsWith('arn:') || !cluster.includes('/'));

const formatTag = (image?: string): string => (image ? (parseImage(image).tag ?? 'untagged') : '-');

function getImageChange({ status, image, desiredImage, previousImage }: Outcome): [string?, string?] {
  if (status === 'updated' || (image === desiredImage && previousImage)) return [previousImage, image];
  return [image, desiredImage === image ? undefined : desiredImage];
}

function formatTable<Row extends Outcome>(outcomes: Row[], extraColumns: Column<Row>[]): Line[] {
  const clusterIds = new Map(outcomes.map(({ cluster }) => [cluster, parseArn(cluster)]));
  const buildScopeColumns = (key: 'account' | 'region'): Column<Row>[] =>
    new Set([...clusterIds.values()].flatMap((id) => id?.[key] ?? [])).size > 1
      ? [{ title: key.toUpperCase(), formatCell: ({ cluster }) => clusterIds.get(cluster)?.[key] ?? '-' }]
      : [];
  const columns: Column<Row>[] = [
    {
      title: areClusters(outcomes) ? 'CLUSTER' : 'DEPLOYMENT',
      formatCell: ({ cluster }) => clusterIds.get(cluster)?.name ?? cluster,
      isTruncatable: true,
    },
    ...buildScopeColumns('account'),
    ...buildScopeColumns('region'),
    { title: 'K8S', formatCell: ({ kubernetesVersion = '-' }) => kubernetesVersion },
    {
      title: 'AUTOSCALER',
      formatCell: (row) => getImageChange(row).filter(Boolean).map(formatTag).join(' > ') || '-',
      isTruncatable: true,
    },
    { title: 'STATUS', formatCell: formatStatusLabel, isTruncatable: true },
    ...extraColumns,
  ];
  const rows = [
    columns.map(({ title }) => title),
    ...outcomes.map((row) => columns.map(({ formatCell }) => formatExcerpt(formatCell(row)))),
  ];
  const widths = computeColumnWidths(columns, rows);
  const lines = rows.map((row) =>
    widths
      .map((width, index) => truncateMiddle(row[index] ?? '', width).padEnd(width))
      .join('  ')
      .trimEnd(),
  );
  return lines.map((text, index) => {
    const outcome = outcomes[index - 1];
    return { text, style: outcome ? SEVERITY_COLOURS[getSeverity(outcome)] : 'bold' };
  });
}

function computeColumnWidths(columns: { isTruncatable?: boolean }[], rows: string[][]): number[] {
  const widths = columns.map((_, index) =>
    rows.reduce((maxWidth, row) => Math.max(maxWidth, row[index]?.length ?? 0), 0),
  );
  for (let excess = widths.reduce((sum, width) => sum + width + 2, -2) - TERMINAL_WIDTH; excess > 0; excess--) {
    const truncatableWidths = widths.map((width, index) => (columns[index]?.isTruncatable ? width : 0));
    const maxWidth = Math.max(...truncatableWidths);
    widths[truncatableWidths.indexOf(maxWidth)] = maxWidth - 1;
  }
  return widths;
}

/** Truncates in the middle, because cluster names in a fleet tend to differ at their ends. */
function truncateMiddle(text: string, width: number): string {
  if (text.length <= width) return text;
  const tailLength = Math.floor((width - 1) / 2);
  return `${text.slice(0, width - tailLength - 1)}~${text.slice(text.length - tailLength)}`;
}

function formatDetails(
  outcome: Outcome,
  adviceOverrides: ReportOptions<Outcome>['advice'],
  extraLines: Line[] = [],
): Line[] {
  const { cluster, status, message, findings } = outcome;
  const [before, after] = getImageChange(outcome);
  const advice = (outcome.reason && adviceOverrides?.[outcome.reason]) || getAdvice(outcome);
  return [
    '',
    { text: `${cluster}: ${formatStatusLabel(outcome)}`, style: 'bold' },
    ...wrapText(message, '  '),
    ...(after ? [`  before  ${before}`, `  ${status === 'rolled-back' ? 'tried ' : 'after '}  ${after}`] : []),
    ...(outcome.pullRequestUrl ? [`  pull request  ${outcome.pullRequestUrl}`] : []),
    ...extraLines,
    ...findings.flatMap((finding) => formatFinding(finding, '  ')),
    ...(advice ? wrapText(`Next: ${advice}`, '  ') : []),
  ];
}

function formatSummary(outcomes: Outcome[]): string {
  const groups = [...Map.groupBy(outcomes, ({ status }) => status)];
  const noun = areClusters(outcomes) ? 'cluster' : 'result';
  return `${formatCount(outcomes.length, noun)}: ${groups.map(([status, { length }]) => `${length} ${status}`).join(', ')}`;
}
