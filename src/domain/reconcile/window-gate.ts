import { formatTimestamp } from '../../util/time.ts';
import { isStopped } from '../autoscaler/health.ts';
import { findNextOpening } from '../model/maintenance-window.ts';
import { createCondition } from '../model/outcome.ts';
import { parseTagMinor } from '../model/version.ts';
import { createConclusion, type Conclusion } from './conclusion.ts';
import { getHealth } from './health.ts';
import { type Observation, parseEffectiveImage } from './observation.ts';

/** Undefined if a new image may be patched now. A stopped autoscaler on another minor has nothing left to interrupt. */
export function findWindowWait(observation: Observation): Conclusion | undefined {
  const { settings, request, cluster, nowMs } = observation;
  if (request.ignoresWindow || request.assumedMinor !== undefined) return undefined;
  const opensAt = findNextOpening(settings.maintenanceWindows, nowMs);
  if (opensAt === undefined) return undefined;
  const runningMinor = parseTagMinor(parseEffectiveImage(observation).tag) ?? cluster.minor;
  if (runningMinor !== cluster.minor && isStopped(getHealth(observation))) return undefined;

  const windowOpensAt = formatTimestamp(opensAt);
  const condition = createCondition(
    'drifted',
    'outside-window',
    `The next maintenance window opens at ${windowOpensAt}.`,
  );
  return createConclusion({ ...condition, windowOpensAt }, request.dryRun ? undefined : 'window');
}
