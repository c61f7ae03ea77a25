// Preloaded into each measured Node.js process. It confines the process to loopback, and reports its usage on exit.
import '../sandbox/loopback-only.ts';
import { readFileSync, writeSync } from 'node:fs';

function getUsage() {
  const { user, system } = process.cpuUsage();
  // Node's `maxRSS` would inherit the parent's value.
  const peakKibibytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))?.[1]);
  return { cpuMs: (user + system) / 1000, peakMebibytes: Math.round(peakKibibytes / 1024) };
}

Object.assign(globalThis, { getUsage });
process.on('exit', () => writeSync(2, `\nusage ${JSON.stringify(getUsage())}\n`));
