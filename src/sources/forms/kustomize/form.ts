import type { Form } from '../form.ts';
import { findKustomizeEntryPoints } from './entry-points.ts';

export const kustomizeForm: Form = {
  paths: { configuration: /(?:^|\/)Kustomization$/ },
  entryPointFinders: [findKustomizeEntryPoints],
};
