// Formats findings for a terminal.
import { type Finding, isErrorFinding } from '../domain/model/outcome.ts';
import type { CommonOptions } from './options.ts';
import { type Line, printLines, printJson, wrapText } from './terminal.ts';

export const MAX_DETAILED_COUNT = 20;
export const SEVERITY_COLOURS = { error: 'red', warning: 'yellow', info: 'reset' } as const;

const isInconclusive = ({ code, severity }: Finding): boolean =>
  (code === 'not-checked' || code === 'drill-side-effect') && severity !== 'info';

/** Prints the findings of a command that has no outcomes, and returns the exit code. */
export function printFindings(findings: Finding[], { json }: CommonOptions, summary: string): number {
  if (json) printJson(findings);
  else printLines([...formatFindings(findings), ...wrapText(summary)]);
  return getFindingsExitCode(findings);
}

export function formatFindings(findings: Finding[]): Line[] {
  const groups = [...Map.groupBy(findings, ({ severity, code }) => `${severity} ${code}`).values()];
  return groups.flatMap((group) => [
    ...group.slice(0, MAX_DETAILED_COUNT).flatMap((finding) => [...formatFinding(finding), '']),
    ...(group.length > MAX_DETAILED_COUNT
      ? [`For ${group.length - MAX_DETAILED_COUNT} more like these, add --json.`, '']
      : []),
  ]);
}

export function getFindingsExitCode(findings: Finding[]): number {
  if (findings.some(isInconclusive)) return 1;
  return findings.some(isErrorFinding) ? 2 : 0;
}

export function formatFinding({ severity, code, message, fix }: Finding, indent = ''): Line[] {
  return [
    ...wrapText(`${severity} ${code}: ${message}`, indent).map((text) => ({ text, style: SEVERITY_COLOURS[severity] })),
    // Never wrapped, so that a command or a rule can be pasted unchanged.
    ...(fix?.split('\n').map((line) => `${indent}    ${line}`) ?? []),
  ];
}
