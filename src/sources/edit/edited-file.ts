// A file that has been edited in memory. Its locations are lines of the original file, which is the one that the user has.
import { applyEdits, createFileText, type Location, type SourceText, type TextEdit } from '../model/text.ts';

/** After `line`, `removedCount` lines were replaced by `addedCount` lines. */
interface LineShift {
  line: number;
  removedCount: number;
  addedCount: number;
}

const shiftsByText = new WeakMap<SourceText, LineShift[]>();

const countNewlines = (content: string): number => content.split('\n').length - 1;

const undoShift = (shiftedLine: number, { line, removedCount, addedCount }: LineShift): number =>
  shiftedLine > line + addedCount
    ? shiftedLine - addedCount + removedCount
    : Math.min(shiftedLine, line + removedCount);

function createShiftedText(text: SourceText, shifts: LineShift[]): SourceText {
  function locate(offset: number): Location | undefined {
    const location = text.locate(offset);
    return location && { ...location, line: shifts.reduceRight(undoShift, location.line) };
  }
  const shiftedText = { ...text, locate };
  shiftsByText.set(shiftedText, shifts);
  return shiftedText;
}

/** `file` is undefined if `edits` create it. `reformat` must keep the number of lines. */
export function editFile(
  path: string,
  file: SourceText | undefined,
  edits: TextEdit[],
  reformat = (_before: string, after: string): string => after,
): SourceText {
  const before = file?.value ?? '';
  const { locate } = createFileText(path, before);
  const shifts = edits
    .toSorted((a, b) => b.start - a.start)
    .map(({ start, end, text }) => ({
      // An edit at the start of a line follows the previous line.
      line: start === 0 ? 0 : (locate(start - 1)?.line ?? 0),
      removedCount: countNewlines(before.slice(start, end)),
      addedCount: countNewlines(text),
    }));
  const editedText = createFileText(path, reformat(before, applyEdits(before, edits)));
  return createShiftedText(editedText, [...((file && shiftsByText.get(file)) ?? []), ...shifts]);
}

/** The line that an edit changes. An insertion at the end of a line starts on the next. */
export function locateEdit(file: SourceText | undefined, { path, start, end, text }: TextEdit): Location {
  const separatorLength = /^[\s\\,]*(?=[^\s\\,])/.exec(file?.value.slice(start, end) ?? '')?.[0].length;
  const line = Math.max(1, file?.locate(start + (separatorLength ?? 0))?.line ?? 1);
  return { path, line: line + Number(separatorLength === undefined && /^\r?\n/.test(text)) };
}
