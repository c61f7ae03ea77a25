export const ACCOUNTS = ['1', '2', '3', '4', '5'].map((digit) => digit.repeat(12));
export const REGIONS = ['eu-west-1', 'us-east-1'];
export const TOPIC_ARN = 'arn:aws:sns:eu-west-1:111111111111:alerts';

export const OUTDATED_CLUSTER = { version: '1.34', autoscaler: 'v1.33.4' };

export const addClusters = (sandbox, clusterCount, options = {}) =>
  Array.from({ length: clusterCount }, (_, index) =>
    sandbox.addCluster({ ...OUTDATED_CLUSTER, ...options, name: `${options.name ?? 'c'}${index}` }),
  );

/** Counts `outcomes` by `status/reason`. */
export function countByStatus(outcomes) {
  const groups = Object.groupBy(outcomes, ({ status, reason }) => (reason ? `${status}/${reason}` : status));
  return Object.fromEntries(Object.entries(groups).map(([label, { length }]) => [label, length]));
}

/** Returns the ARNs of the clusters that were patched to `tag`, in order. */
export const listPatchedClusters = (sandbox, tag) => [
  ...new Set(
    sandbox.traffic
      .listCalls({ action: 'PATCH deployments' })
      .filter(({ request }) => !request.url.searchParams.has('dryRun'))
      .filter(({ request }) => JSON.parse(request.body).spec?.template.spec.containers[0].image.endsWith(`:${tag}`))
      .map(({ cluster }) => cluster),
  ),
];

export const readFleetStatus = async (sandbox, ...args) => (await sandbox.runCli(['status', '--json', ...args])).json();
