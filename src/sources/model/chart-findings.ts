// The findings about a release of the upstream chart.
import satisfies from 'semver/functions/satisfies.js';
import { createNotCheckedFinding, type Finding } from '../../domain/model/outcome.ts';
import { NEWEST_CHART } from '../../domain/releases/charts.ts';
import { formatExcerpt } from '../../util/text.ts';
import { findAnnotationChange } from '../edit/chart-raise.ts';
import type { Installation } from './declaration.ts';
import { describeUnknownTag, getChartVersion } from './render-chart.ts';
import { formatLocation } from './text.ts';

export function checkChart(installation: Installation): Finding[] {
  const { chart, location } = installation;
  if (!chart) return [];
  const findings: Finding[] = [];
  const version = getChartVersion(chart);
  if (version && satisfies(version, `>${NEWEST_CHART}`, { includePrerelease: true }))
    findings.push(
      createNotCheckedFinding(
        `Chart ${version} is newer than ${NEWEST_CHART}, the newest known one, so it was checked as if it were that one.`,
      ),
    );
  const unknownTag = describeUnknownTag(installation);
  if (unknownTag)
    findings.push(
      createNotCheckedFinding(formatExcerpt(`The source sets no image tag, and ${unknownTag} is not known.`)),
    );
  const change = findAnnotationChange(chart);
  if (change)
    findings.push({
      code: 'invalid-chart-value',
      severity: 'error',
      message: `${formatLocation(change.location ?? location)}: the upgrade would fail on a service account annotation, because ${change.reason}.`,
      fix: `In the values, ${formatExcerpt(change.action)}, as in '"true"'.`,
    });
  return findings;
}
