import { InputError } from '../util/errors.ts';
import { readFileWithLimit } from '../util/files.ts';
import { extractCertificates } from '../util/pem.ts';

const MAX_BYTES = 4 * 2 ** 20;

/** `setting` names the variable or the key that gave `file`. */
export function readCertificates(file: string, setting: string): string {
  const text = readFileWithLimit(file, MAX_BYTES, `${setting} ${file}`).toString();
  const certificates = extractCertificates(text);
  if (certificates.length === 0) throw new InputError(`${setting} ${file} holds no certificate in PEM format.`);
  return certificates.join('\n');
}
