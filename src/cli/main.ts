import { getErrorMessage } from '../util/errors.ts';
import { escapeControlCharacters } from '../util/text.ts';
import { program } from './program.ts';

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? undefined : 1));

program.parseAsync().catch((error: unknown) => {
  process.stderr.write(`error: ${escapeControlCharacters(getErrorMessage(error))}\n`);
  process.exitCode = 1;
});
