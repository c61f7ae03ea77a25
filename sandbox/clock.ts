// The clock that the sandbox, its Lambda threads and its CLI processes share. It can be advanced to skip idle time.
import { workerData } from 'node:worker_threads';

export const clockOffsetMs: Float64Array = workerData?.clockOffset ?? new Float64Array(new SharedArrayBuffer(8));
clockOffsetMs[0] ||= Number(process.env.SANDBOX_CLOCK_OFFSET_MS ?? 0);

const getRealTime = Date.now;
Date.now = () => getRealTime() + (clockOffsetMs[0] ?? 0);

export function advanceClock(milliseconds: number): void {
  clockOffsetMs[0] = (clockOffsetMs[0] ?? 0) + Math.max(0, Math.ceil(milliseconds));
}
