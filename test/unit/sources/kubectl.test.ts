// `kubectl set image` in a script.
import { expect, test } from 'vitest';
import { bumpFiles, checkFiles } from '../../support/sources.ts';
import { buildDeployment, expectEdits, expectRefusal, REPOSITORY, UNSUPPORTED } from '../../support/yaml-sources.ts';

const buildCommand = (tag) =>
  `kubectl -n kube-system set image deployment.apps/cluster-autoscaler cluster-autoscaler=${REPOSITORY}:${tag}\n`;
const OLD_COMMAND = buildCommand('v1.33.6');

test('a script that restores a release of another minor blocks a manifest that is in sync', async () => {
  const files = {
    'ca.yaml': buildDeployment({ image: `${REPOSITORY}:v1.35.2` }),
    'deploy.sh': `kubectl apply -f ca.yaml\n${OLD_COMMAND}`,
  };
  expect(await checkFiles(files)).toEqual(['in-sync', UNSUPPORTED]);
  const { outcomes } = await bumpFiles(files);
  expect(outcomes[1].message).toMatch(/^deploy\.sh:2: .* would deploy v1\.33\.6\. Remove the command/);
});

test.for([
  ['deploy.sh', OLD_COMMAND.replace(' cluster-autoscaler=', ' \\\r\n  cluster-autoscaler=')],
  ['Makefile', `deploy:\n\t@${OLD_COMMAND}`],
  ['.github/workflows/deploy.yaml', `jobs:\n  deploy:\n    steps:\n      - run: ${OLD_COMMAND}`],
])('the command is refused in %s', ([path, content]) => expectRefusal({ [path]: content }));

test.for([
  ['a comment', `# ${OLD_COMMAND}`],
  ['a printed command', `echo "${OLD_COMMAND.trim()}"\n`],
  ['a branch for the target minor', `if is_old; then\n  ${OLD_COMMAND}else\n  ${buildCommand('v1.35.2')}fi\n`],
])('%s does not block the manifest', ([, script]) =>
  expectEdits({ 'ca.yaml': buildDeployment(), 'deploy.sh': script }),
);
