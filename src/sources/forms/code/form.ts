import type { Form } from '../form.ts';
import { CODE_PATH, findCodeEntryPoints } from './entry-points.ts';

export const codeForm: Form = {
  paths: { program: CODE_PATH },
  entryPointFinders: [findCodeEntryPoints],
};
