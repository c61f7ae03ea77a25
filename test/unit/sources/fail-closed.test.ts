// Sources that their tool rejects, or that hold the autoscaler in a form that is not read.
import { expect, test } from 'vitest';
import { buildAutoscalerDeployment } from '../../../sandbox/cluster/install.ts';
import { buildHelmRelease } from '../../support/repository.ts';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import { buildTagRelease } from '../../support/terraform.ts';

const formatDeployment = (overrides) =>
  JSON.stringify({ ...buildAutoscalerDeployment({ image: 'v1.34.5' }), ...overrides });

test.for([
  ['a mistyped Deployment', formatDeployment({ kind: 'DEPLOYMENT' })],
  ['a StatefulSet', formatDeployment({ kind: 'StatefulSet' })],
  ['a Deployment without a name', formatDeployment({ metadata: {} })],
  ['a mistyped HelmRelease', buildHelmRelease().replace('kind: HelmRelease', 'kind: helmrelease')],
])('%s is refused, not skipped', async ([, content]) => {
  expect(await checkFiles({ 'app.yaml': content })).toEqual(['blocked/unsupported-source']);
});

test.for([
  ['contains(["v1.34.5"], var.tag)', 'blocked/unsupported-source', []],
  ['contains(["v1.34.5", "v1.35.2"], var.tag)', 'drifted/plan', ['main.tf']],
])('a variable with the validation %s gives %s', async ([condition, expectedLabel, expectedPaths]) => {
  const variable = `variable "tag" {\n  default = "v1.34.5"\n  validation {\n    condition = ${condition}\n    error_message = "No."\n  }\n}\n`;
  const { labels, edited } = await bumpFiles({ 'main.tf': variable + buildTagRelease('var.tag') });
  expect([labels, Object.keys(edited)]).toEqual([[expectedLabel], expectedPaths]);
});
