// What `check` and `bump` share in their output.
import { NO_AUTOSCALER } from '../domain/autoscaler/autoscaler.ts';
import { buildOutcome } from '../domain/model/outcome.ts';
import { formatMinor, type Minor } from '../domain/model/version.ts';
import type { SourceOutcome } from '../sources/model/source-outcome.ts';
import type { ReportOptions } from './report.ts';
import { wrapText } from './terminal.ts';

export const addNoAutoscalerOutcome = (outcomes: SourceOutcome[], minor: Minor): SourceOutcome[] =>
  outcomes.length > 0
    ? outcomes
    : [buildOutcome({ cluster: '*/*', kubernetesVersion: formatMinor(minor) }, NO_AUTOSCALER)];

export const SOURCE_REPORT_OPTIONS: ReportOptions<SourceOutcome> = {
  columns: [
    { title: 'SOURCE', formatCell: ({ entryPoint, source = '-' }) => entryPoint ?? source, isTruncatable: true },
  ],
  formatRowDetails: ({ source, entryPoint, edits = [] }) => [
    ...(source ? [`  source  ${source}${entryPoint ? `, through ${entryPoint}` : ''}`] : []),
    ...edits.flatMap(({ path, line, action, reason }) =>
      wrapText(`edit ${path}:${line}: ${action}, because ${reason}.`, '  '),
    ),
  ],
};
