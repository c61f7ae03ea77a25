import { createInterface } from 'node:readline/promises';
import pLimit from 'p-limit';
import { InputError } from '../util/errors.ts';
import { formatExcerpt } from '../util/text.ts';

// Several profiles can need a code at the same time.
const limitPrompts = pLimit(1);

/** Emits `prompt` and `response` around each question, so that a spinner can stop overwriting the line. */
export const mfaEvents = new EventTarget();

export const promptForMfaCode = (serial: string): Promise<string> =>
  limitPrompts(async () => {
    const device = formatExcerpt(serial);
    if (!process.stdin.isTTY)
      throw new InputError(`The AWS profile needs an MFA code for ${device}, and there is no terminal to ask for it.`);
    mfaEvents.dispatchEvent(new Event('prompt'));
    const terminal = createInterface({ input: process.stdin, output: process.stderr });
    try {
      return (await terminal.question(`MFA code for ${device}: `)).trim();
    } finally {
      terminal.close();
      mfaEvents.dispatchEvent(new Event('response'));
    }
  });
