// A file is written back in the encoding in which it was read.
import { isUtf8 } from 'node:buffer';

type Encoding = 'utf8' | 'latin1' | 'utf16le' | 'utf16be';

/** The byte order mark stays in the text. Latin-1 keeps any bytes that are not UTF-8. */
export function detectEncoding(bytes: Buffer): Encoding {
  const mark = bytes.length % 2 === 0 ? bytes.toString('hex', 0, 2) : '';
  return ({ fffe: 'utf16le', feff: 'utf16be' } as const)[mark] ?? (isUtf8(bytes) ? 'utf8' : 'latin1');
}

export function decodeBytes(bytes: Buffer): string {
  const encoding = detectEncoding(bytes);
  return encoding === 'utf16be' ? Buffer.from(bytes).swap16().toString('utf16le') : bytes.toString(encoding);
}

export const encodeText = (content: string, encoding: Encoding): Buffer =>
  encoding === 'utf16be' ? Buffer.from(content, 'utf16le').swap16() : Buffer.from(content, encoding);
