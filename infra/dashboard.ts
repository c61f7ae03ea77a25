import { PRODUCT } from '../src/domain/model/settings.ts';
import { MINUTE_MS, SECOND_MS } from '../src/util/time.ts';
import { ALARMS } from './alarms.ts';
import { formatArnTemplate, REGION, type Resource, buildSub } from './cloudformation.ts';
import { QUERIES, formatQuery } from './log-queries.ts';
import { buildFunctionMetric, buildQueueMetric, buildServiceMetric } from './metrics.ts';
import { formatResourceName, FUNCTIONS, formatLogGroupName } from './names.ts';

const PERIOD_SECONDS = (5 * MINUTE_MS) / SECOND_MS;

const buildMetricWidget = (title: string, stat: 'Sum' | 'Maximum', metrics: unknown[][]) => ({
  type: 'metric',
  width: 8,
  height: 6,
  properties: { title, region: REGION, stat, period: PERIOD_SECONDS, metrics },
});

const buildLogWidget = (title: string, commands: string[]) => ({
  type: 'log',
  width: 24,
  height: 6,
  properties: { title, region: REGION, query: formatQuery([`SOURCE '${formatLogGroupName('worker')}'`, ...commands]) },
});

const outcomesExpression = `SEARCH('{"${PRODUCT}",service,status,reason} MetricName="Outcomes"', 'Sum', ${PERIOD_SECONDS})`;
const listFunctionMetrics = (name: string) => FUNCTIONS.map((functionName) => buildFunctionMetric(name, functionName));

const widgets = [
  {
    type: 'alarm',
    width: 24,
    height: 3,
    properties: {
      title: 'Alarms',
      alarms: ALARMS.map(({ name }) => formatArnTemplate('cloudwatch', `alarm:${formatResourceName(name)}`)),
    },
  },
  buildMetricWidget('Outcomes by status and reason', 'Sum', [[{ id: 'outcomes', expression: outcomesExpression }]]),
  buildMetricWidget(
    'Sweeps, and outcomes that need attention',
    'Sum',
    ['SweepsStarted', 'NeedsAttention'].map(buildServiceMetric),
  ),
  buildMetricWidget('Age of the oldest job, in seconds', 'Maximum', [
    buildQueueMetric('ApproximateAgeOfOldestMessage', 'urgent'),
    buildQueueMetric('ApproximateAgeOfOldestMessage', 'sweep'),
  ]),
  buildMetricWidget('Invocations', 'Sum', listFunctionMetrics('Invocations')),
  buildMetricWidget('Errors and throttles', 'Sum', ['Errors', 'Throttles'].flatMap(listFunctionMetrics)),
  buildMetricWidget('Dead-letter messages', 'Maximum', [
    buildQueueMetric('ApproximateNumberOfMessagesVisible', 'dead-letter'),
  ]),
  buildLogWidget('Outcomes other than in-sync and skipped', QUERIES['outcomes-of-note']),
  buildLogWidget('Fallbacks', QUERIES['fallbacks-by-cluster']),
];

export const dashboard: Resource = {
  Type: 'AWS::CloudWatch::Dashboard',
  Properties: {
    // Dashboard names are global, so the name includes the region.
    DashboardName: buildSub(formatResourceName(REGION)),
    // A two-day range includes a sweep for every value of `driftCheckMinutes`.
    DashboardBody: buildSub(JSON.stringify({ start: '-P2D', widgets })),
  },
};
