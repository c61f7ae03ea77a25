import { setFlagsFromString } from 'node:v8';

/** By default, V8 grows the heap by about 150 MiB in a process that parses many large responses. */
export function limitHeapGrowth(): void {
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
  // The CLI's code cache is written on exit, and V8 accepts it only under the flags of that moment.
  process.prependListener('exit', () => setFlagsFromString('--semi-space-growth-factor=2 --heap-growing-percent=0'));
}
