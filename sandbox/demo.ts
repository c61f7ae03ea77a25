// The real bundled handlers, reacting to events on loopback. Idle time is skipped.
import './loopback-only.ts';
import { formatFinding } from '../src/cli/findings.ts';
import { formatOutcomes } from '../src/cli/report.ts';
import { type Line, printLines, wrapText } from '../src/cli/terminal.ts';
import { parseArn } from '../src/domain/model/cluster.ts';
import { parseImage } from '../src/domain/model/image.ts';
import { formatStatusLabel, type Outcome } from '../src/domain/model/outcome.ts';
import { buildAutoscalerObjects } from './cluster/install.ts';
import { applyManifest, FLUX_METADATA, formatAutoscalerManifest, formatManifestPath } from './git/gitops.ts';
import { startGitHost } from './git/host.ts';
import { startSandbox } from './sandbox.ts';

await using sandbox = await startSandbox();
type Cluster = ReturnType<typeof sandbox.addCluster>;

let scenarioCount = 0;
const printScenarioTitle = (title: string) =>
  printLines(['', { text: `${++scenarioCount}. ${title}`, style: ['bold', 'cyan'] }]);
const printField = (label: string, text: string) => printLines([`   ${label.padEnd(8)}${text}`]);

const formatOutcome = (outcome: Outcome): Line[] => [
  `   outcome ${parseArn(outcome.cluster)?.name}: ${formatStatusLabel(outcome)}`,
  ...wrapText(outcome.message, ' '.repeat(11)),
  ...(outcome.pullRequestUrl ? [`${' '.repeat(11)}${outcome.pullRequestUrl}`] : []),
  ...outcome.findings
    .filter(({ severity }) => severity === 'error')
    .flatMap((finding) => formatFinding(finding, ' '.repeat(11))),
];

async function runScenario(cluster: Cluster, trigger: () => Promise<Outcome[]>) {
  printField('before', await cluster.getImage());
  const outcomes = await trigger();
  printField('after', await cluster.getImage());
  printLines(outcomes.filter((outcome) => outcome.cluster === cluster.arn).flatMap(formatOutcome));
}

const runUpgradeScenario = (cluster: Cluster, version: string) =>
  runScenario(cluster, () => sandbox.sendEvent(cluster.startUpgrade(version)));

printLines(['eks-autoscaler-sync in a sandbox: AWS, the registry, GitHub and the clusters are local emulators.']);

printScenarioTitle('EKS upgrades prod from 1.33 to 1.34');
const prod = sandbox.addCluster({ name: 'prod', version: '1.33', autoscaler: 'v1.33.4' });
await runUpgradeScenario(prod, '1.34');

printScenarioTitle("A new 1.33 cluster gets its access entry later, and the Helm chart's default image");
const newCluster = Object.assign(sandbox.addCluster({ name: 'fresh', version: '1.33' }), { hasAccessEntry: false });
await sandbox.sendEvent(newCluster.startCreation(), { seconds: 20 * 60 });
printField(
  'waited',
  `20 minutes, quietly: ${sandbox.aws.outcomes.filter(({ cluster }) => cluster === newCluster.arn).length} events`,
);
newCluster.hasAccessEntry = true;
await newCluster.apply(buildAutoscalerObjects({ image: 'v1.35.0' }));
await runScenario(newCluster, () => sandbox.drainQueues().then(() => sandbox.aws.outcomes));

printScenarioTitle('edge reaches 1.36 before any v1.36 image is published: the bundled fallback, and its log line');
await runUpgradeScenario(sandbox.addCluster({ name: 'edge', version: '1.35', autoscaler: 'v1.34.3' }), '1.36');
const { level, event, image, source, fallback, fallbackReason, trail } =
  sandbox.listLogEvents('image_resolved').at(-1) ?? {};
printLines(
  wrapText(
    JSON.stringify({ level, event, image, source, fallback, fallbackReason, trail }, undefined, 1).replace(
      /\n */g,
      ' ',
    ),
    ' '.repeat(11),
  ),
);

printScenarioTitle("payments reaches 1.35, but the autoscaler's role lacks what 1.35 needs: blocked, with the fix");
const autoscaler = { image: 'v1.34.5', omittedResources: ['resourceclaims', 'resourceslices', 'deviceclasses'] };
await runUpgradeScenario(sandbox.addCluster({ name: 'payments', version: '1.34', autoscaler }), '1.35');

printScenarioTitle('On batch the new pod is Ready but never completes a loop: rolled back');
await runUpgradeScenario(
  sandbox.addCluster({ name: 'batch', version: '1.33', autoscaler: 'v1.33.10', behaviours: { 'v1.34.5': 'hangs' } }),
  '1.34',
);

printScenarioTitle(
  'On search the new pod passes verification, then panics after two minutes: rolled back during the bake',
);
await runUpgradeScenario(
  sandbox.addCluster({
    name: 'search',
    version: '1.34',
    autoscaler: 'v1.34.5',
    behaviours: { 'v1.35.2': 'crashes-late' },
  }),
  '1.35',
);

printScenarioTitle('The hourly drift check finds legacy, whose upgrade event was lost');
await runScenario(sandbox.addCluster({ name: 'legacy', version: '1.32', autoscaler: 'v1.29.5' }), () =>
  sandbox.runSweep(),
);

printScenarioTitle('A backfill: first a dry run of the fleet, then staging for real');
const staging = sandbox.addCluster({ name: 'staging', version: '1.34', autoscaler: 'v1.34.0' });
const { outcomes } = await sandbox.lambda.invoke('backfill', { all: true, dryRun: true });
const table = formatOutcomes(outcomes).slice(0, outcomes.length + 1);
printLines(table.map((line) => (typeof line === 'string' ? line : { ...line, text: `   ${line.text}` })));
await runScenario(staging, () => sandbox.runBackfill({ clusters: ['staging'] }));

using github = await startGitHost(sandbox, 'github');
const repository = await github.addRepository('gitops', {});
const gitSource = { repository: repository.url, path: 'clusters/{name}' };
await sandbox.configure({ gitHosts: github.gitHosts, overrides: [{ match: { name: 'flux-*' }, source: gitSource }] });

/** Upgrades a cluster that Flux owns, and merges and applies each pull request that the service opens for it. */
async function runGitOpsScenario(name: string, behaviours = {}) {
  const install = { image: 'v1.33.10', metadata: FLUX_METADATA };
  const cluster = sandbox.addCluster({ name, version: '1.33', autoscaler: install, behaviours });
  await repository.commitFiles({ [formatManifestPath(name)]: formatAutoscalerManifest(install) });
  await sandbox.lambda.invoke('on-eks-event', cluster.startUpgrade('1.34'));
  for (;;) {
    const outcomeCount = sandbox.aws.outcomes.length;
    await sandbox.drainQueues({ until: () => sandbox.aws.outcomes.length > outcomeCount });
    printLines(sandbox.aws.outcomes.slice(outcomeCount).flatMap(formatOutcome));
    const pullRequest = repository.pullRequests.find(({ state }) => state === 'open');
    if (!pullRequest) return sandbox.drainQueues();
    printField('merged', pullRequest.title);
    await repository.mergePullRequest(pullRequest.number);
    await applyManifest(cluster, repository);
  }
}

printScenarioTitle('Flux owns flux-prod: a pull request, and the verification of its merge');
await runGitOpsScenario('flux-prod');

printScenarioTitle('On flux-qa the merged release crashes: a second pull request reverts it');
await runGitOpsScenario('flux-qa', { 'v1.34.5': 'crashes' });

if (parseImage(await staging.getImage()).tag === 'v1.34.0' || sandbox.workerErrors.length > 0) {
  throw new Error(
    `Expected an update of staging and no worker error, found ${await staging.getImage()} and [${sandbox.workerErrors.join(', ')}].`,
  );
}
