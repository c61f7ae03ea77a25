import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../src/util/time.ts';
import type { Resources } from './cloudformation.ts';
import type { ServiceConfig } from './deployment.ts';
import { buildFunctionMetric, type Metric, buildQueueMetric, buildServiceMetric } from './metrics.ts';
import { formatResourceName, FUNCTIONS, formatLogicalId } from './names.ts';

/** The maximum delay of a cluster's reconciliation relative to the previous sweep. */
const SWEEP_JITTER_MS = 30 * MINUTE_MS;

/** A failure is reported once per sweep, so an alarm with a shorter evaluation window would flap. */
function computeSweepWindow(driftCheckMinutes: number) {
  const windowMs = driftCheckMinutes * MINUTE_MS + SWEEP_JITTER_MS;
  // CloudWatch requires a period of at least one hour for an evaluation window longer than one day.
  const periodMs = windowMs > DAY_MS ? HOUR_MS : 5 * MINUTE_MS;
  return { Period: periodMs / SECOND_MS, EvaluationPeriods: Math.ceil(windowMs / periodMs) };
}

const ABOVE_ZERO = {
  ComparisonOperator: 'GreaterThanThreshold',
  Threshold: 0,
  DatapointsToAlarm: 1,
  TreatMissingData: 'notBreaching',
};
const ZERO_OR_MISSING = { ComparisonOperator: 'LessThanThreshold', Threshold: 1, TreatMissingData: 'breaching' };

interface Alarm {
  name: string;
  description: string;
  metric: Metric;
  condition: typeof ABOVE_ZERO | typeof ZERO_OR_MISSING;
  /** Set for a continuously reported metric. Defaults to one sweep interval. */
  evaluationWindow?: ReturnType<typeof computeSweepWindow>;
}

export const ALARMS: Alarm[] = [
  {
    name: 'needs-attention',
    description: 'A cluster requires operator action.',
    metric: buildServiceMetric('NeedsAttention'),
    condition: ABOVE_ZERO,
  },
  {
    name: 'sweep-missed',
    description: 'The scheduled check did not run.',
    metric: buildServiceMetric('SweepsStarted'),
    condition: ZERO_OR_MISSING,
  },
  {
    name: 'dead-letters',
    description: 'A message reached the dead-letter queue.',
    metric: buildQueueMetric('ApproximateNumberOfMessagesVisible', 'dead-letter'),
    condition: ABOVE_ZERO,
    evaluationWindow: { Period: (5 * MINUTE_MS) / SECOND_MS, EvaluationPeriods: 1 },
  },
  {
    name: 'recursion-dropped',
    description: "Lambda's recursive loop detection dropped a worker invocation.",
    metric: buildFunctionMetric('RecursiveInvocationsDropped', 'worker'),
    condition: ABOVE_ZERO,
  },
  ...FUNCTIONS.map((name) => ({
    name: `${name}-errors`,
    description: `The function ${name} failed or timed out.`,
    metric: buildFunctionMetric('Errors', name),
    condition: ABOVE_ZERO,
  })),
];

export const buildAlarms = ({ driftCheckMinutes, alertTopicArn }: ServiceConfig): Resources =>
  Object.fromEntries(
    ALARMS.map((alarm) => {
      const [Namespace, MetricName, Name, Value] = alarm.metric;
      const Properties = {
        AlarmName: formatResourceName(alarm.name),
        AlarmDescription: `${alarm.description} See ${alarm.name} in docs/guides/runbook.md.`,
        Namespace,
        MetricName,
        Dimensions: [{ Name, Value }],
        Statistic: 'Sum',
        ...alarm.condition,
        ...(alarm.evaluationWindow ?? computeSweepWindow(driftCheckMinutes)),
        ...(alertTopicArn && { AlarmActions: [alertTopicArn], OKActions: [alertTopicArn] }),
      };
      return [formatLogicalId(`${alarm.name}-alarm`), { Type: 'AWS::CloudWatch::Alarm', Properties }];
    }),
  );
