import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { escapeControlCharacters } from '../../util/text.ts';

export interface FileChange {
  path: string;
  /** Undefined for a new file. */
  before?: string;
  after: string;
}

/** A unified diff that `git apply` accepts from the repository's root. */
export const formatDiff = (changes: FileChange[]): string =>
  changes
    .map(({ path, before, after }) =>
      createTwoFilesPatch(
        before === undefined ? '/dev/null' : `a/${path}`,
        `b/${path}`,
        before ?? '',
        after,
        undefined,
        undefined,
        { context: 3, headerOptions: FILE_HEADERS_ONLY },
      ),
    )
    .join('')
    // Tabs, line endings and a byte order mark are part of the patch.
    .replace(/[^\t\r\n\uFEFF]+|\r(?!\n)/g, escapeControlCharacters);
