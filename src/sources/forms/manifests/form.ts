import type { Form } from '../form.ts';
import { findManifestEntryPoints } from './entry-points.ts';

export const manifestsForm: Form = {
  paths: { configuration: /\.ya?ml$/, auxiliary: /\.json$/ },
  contentMatchers: {
    role: (content) => content.includes('Role') && /kind["']?\s*:\s*["']?(?:Cluster)?Role/.test(content),
  },
  hasObjects: (content) => /kind["']?\s*:/.test(content),
  entryPointFinders: [findManifestEntryPoints],
};
