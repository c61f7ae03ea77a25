import type { Form } from '../form.ts';
import { readApplicationSet } from './application-set.ts';
import { findArgoOverrideEntryPoints, readApplication } from './application.ts';

const CLUSTER_GENERATOR = /^[ \t-]*(?:clusters|clusterDecisionResource):/m;

export const argoCdForm: Form = {
  contentMatchers: { controller: (content) => content.includes('ApplicationSet') },
  appliesDirectories: (content) => content.includes('argoproj.io'),
  selectsClusters: (content) => CLUSTER_GENERATOR.test(content),
  entryPointFinders: [findArgoOverrideEntryPoints],
  controllers: {
    Application: (context, resource) => readApplication(context, resource),
    ApplicationSet: readApplicationSet,
  },
};
