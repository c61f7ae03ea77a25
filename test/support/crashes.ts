// Runs a scenario once to record the worker's calls, and then once for each combination of a call and a fault.
import { expect } from 'vitest';
import { advanceClock } from '../../sandbox/clock.ts';
import { PUBLISHED_TAGS } from '../../sandbox/registry.ts';
import { formatStatusLabel } from '../../src/domain/model/outcome.ts';
import { HOUR_MS } from '../../src/util/time.ts';
import { FAULTS, injectFault, runAtEveryCall } from './faults.ts';
import { countByStatus, OUTDATED_CLUSTER, TOPIC_ARN } from './fleet.ts';
import { isImagePatch, OLD_IMAGE } from './rollouts.ts';
import { sendDigests, test, UPSTREAM } from './sandbox.ts';

/** The bundled release for Kubernetes 1.34, which works in every scenario. */
const FALLBACK_IMAGE = `${UPSTREAM}:v1.34.3`;

let runCount = 0;

/** Each run has its own clusters and release, and starts after every cache has expired. */
async function runScenario(sandbox, { clusterCount, behaviour }, faultyCallName, fault) {
  const tag = `v1.34.${100 + ++runCount}`;
  sandbox.registry.tags = [...PUBLISHED_TAGS, tag];
  sandbox.behaviours[tag] = behaviour;
  sandbox.aws.eks.clusters.clear();
  for (const records of [sandbox.traffic.calls, sandbox.aws.outcomes, sandbox.aws.alerts, sandbox.lambda.logs])
    records.length = 0;
  advanceClock(HOUR_MS);
  const clusters = ['first', 'second', 'third']
    .slice(0, clusterCount)
    .map((name) => sandbox.addCluster({ ...OUTDATED_CLUSTER, name: `${name}-${runCount}` }));
  await sandbox.lambda.invoke('backfill', { clusters: clusters.map(({ name }) => name) });

  const appliedImagePatches = [];
  using injector = injectFault(sandbox, faultyCallName, fault, (call, response) => {
    if (isImagePatch(call) && response.status === 200) appliedImagePatches.push(call);
  });
  await sandbox.drainQueues();
  return { newImage: `${UPSTREAM}:${tag}`, clusters, appliedImagePatches, ...injector };
}

/** Checks each cluster's Deployment, patches and notifications against its last outcome, and returns the outcomes. */
async function expectConsistentClusters(sandbox, { newImage, clusters, appliedImagePatches }, description) {
  await sendDigests(sandbox);
  const lastOutcomes = [];
  for (const cluster of clusters) {
    const outcomes = sandbox.aws.outcomes.filter((outcome) => outcome.cluster === cluster.arn);
    const lastOutcome = outcomes.at(-1);
    const expectedState = {
      updated: { phase: 'verified', image: newImage, patchedImages: [newImage] },
      'rolled-back': { phase: 'rolled-back', image: OLD_IMAGE, patchedImages: [newImage, OLD_IMAGE] },
      blocked: { phase: undefined, image: OLD_IMAGE, patchedImages: [] },
    }[lastOutcome?.status];
    const message = `${description}: ${cluster.name}: ${lastOutcome?.message}`;
    expect(expectedState, message).toBeDefined();

    const { annotations } = (await cluster.getDeployment()).metadata;
    const { phase, bakeEndsAt } = JSON.parse(annotations?.['eks-autoscaler-sync/state'] ?? '{}');
    const patchedImages = appliedImagePatches
      .filter((call) => call.cluster === cluster.arn)
      .map(({ request }) => JSON.parse(request.body).spec.template.spec.containers[0].image);
    expect({ phase, bakeEndsAt, image: await cluster.getImage(), patchedImages }, message).toEqual(expectedState);
    expect(lastOutcome, message).toMatchObject({ image: expectedState.image, desiredImage: newImage });

    // Delivery is at least once, so each channel may repeat the outcome. It must carry no other outcome.
    const label = formatStatusLabel(lastOutcome);
    const subjects = sandbox.aws.alerts
      .filter(({ Message }) => Message.includes(`Cluster: ${cluster.arn}\n`))
      .map(({ Subject }) => Subject);
    expect(new Set(outcomes.map(formatStatusLabel)), message).toEqual(new Set([label]));
    expect(new Set(subjects), message).toEqual(new Set([`Cluster Autoscaler on ${cluster.name}: ${label}`]));
    lastOutcomes.push(lastOutcome);
  }
  return lastOutcomes;
}

/** `callPattern` selects the calls at which faults are injected. `expectedCounts` counts the last outcomes by status. */
export function defineFaultInjectionTests({
  name,
  callPattern = /./,
  faultNames = Object.keys(FAULTS),
  expectedCounts,
  ...scenario
}) {
  test.for(faultNames)(`${name} tolerates %s, at every call`, async (faultName, { sandbox, annotate }) => {
    sandbox.functionVariables.SANDBOX_SKIP_BACKOFF_DELAYS = 'true';
    await sandbox.configure({ alertTopicArn: TOPIC_ARN, bakeMinutes: 0.25 });
    const fault = FAULTS[faultName];
    const callNames = await runAtEveryCall(sandbox, fault, callPattern, async (callName = 'no fault') => {
      const run = await runScenario(sandbox, scenario, callName, fault);
      // Only a registry fault may cause the fallback.
      const usesFallback =
        callName.includes(': registry ') && sandbox.listLogEvents('image_resolved').some(({ fallback }) => fallback);
      const newImage = usesFallback ? FALLBACK_IMAGE : run.newImage;
      const outcomes = await expectConsistentClusters(sandbox, { ...run, newImage }, callName);
      expect(countByStatus(outcomes), callName).toEqual(usesFallback ? { updated: 1 } : expectedCounts);
      return run;
    });
    expect(callNames).toEqual(expect.arrayContaining([expect.stringContaining('PATCH deployments with an image')]));
    await annotate(`${callNames.length} calls`);
  });
}
