import { expect, test } from 'vitest';
import { buildAlarms } from '../../../infra/alarms.ts';
import { SERVICE_DEFAULTS } from '../../../src/config/schema.ts';

test('for every driftCheckMinutes, evaluation windows span one sweep and stay within CloudWatch limits', () => {
  for (let driftCheckMinutes = 5; driftCheckMinutes <= 1440; driftCheckMinutes++) {
    const { DeadLettersAlarm: _, ...sweepAlarms } = buildAlarms({
      ...SERVICE_DEFAULTS,
      roleName: 'any',
      driftCheckMinutes,
    });
    const windows = Object.values(sweepAlarms).map(({ Properties }) => {
      const { Period, EvaluationPeriods } = { Period: NaN, EvaluationPeriods: NaN, ...Properties };
      return { hasHourlyPeriod: Period >= 3600, minutes: (Period * EvaluationPeriods) / 60 };
    });
    expect(windows).toHaveLength(7);
    for (const { hasHourlyPeriod, minutes } of windows) {
      expect(minutes - driftCheckMinutes).toBeGreaterThanOrEqual(30);
      expect(minutes - driftCheckMinutes).toBeLessThan(90);
      expect(minutes).toBeLessThanOrEqual(hasHourlyPeriod ? 7 * 1440 : 1440);
    }
  }
});
