import { SCRIPT_PATH } from '../../paths.ts';
import type { Form } from '../form.ts';
import { findHelmCommandEntryPoints } from './command.ts';
import { findHelmfileEntryPoints } from './helmfile.ts';
import { findHelmEntryPoints } from './values.ts';

export const helmForm: Form = {
  paths: { configuration: /\.gotmpl$/, auxiliary: SCRIPT_PATH },
  entryPointFinders: [findHelmEntryPoints, findHelmfileEntryPoints, findHelmCommandEntryPoints],
};
