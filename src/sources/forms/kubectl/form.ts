import { SCRIPT_PATH } from '../../paths.ts';
import type { Form } from '../form.ts';
import { findKubectlCommandEntryPoints } from './entry-points.ts';

export const kubectlForm: Form = {
  paths: { auxiliary: SCRIPT_PATH },
  entryPointFinders: [findKubectlCommandEntryPoints],
};
