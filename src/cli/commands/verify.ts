import { mapClusters } from '../../app/reconcile/map-clusters.ts';
import { verifyCluster } from '../../app/sync/verify.ts';
import type { CommonOptions } from '../options.ts';
import { startProgress } from '../progress.ts';
import { printOutcomes } from '../report.ts';
import { openSession } from '../session.ts';

const PENDING_ADVICE = 'Run `verify` again once the new image has been applied. `plan` shows how it gets there.';

export async function runVerifyCommand(selectors: string[], options: CommonOptions): Promise<number> {
  const { ports, clusters, failures } = await openSession(selectors, options, {
    assumesRole: true,
    requiresUniqueName: false,
  });
  const progress = startProgress(options);
  const outcomes = await mapClusters(clusters, (cluster) =>
    verifyCluster(ports, cluster, ({ message }) =>
      clusters.length > 1 ? progress.updateSpinner(`${cluster.name}: ${message}`) : progress.reportStage(message),
    ),
  ).finally(progress[Symbol.dispose]);
  const exitCode = printOutcomes([...failures, ...outcomes], options, {
    advice: { plan: PENDING_ADVICE, 'gitops-managed': PENDING_ADVICE },
  });
  // A pipeline must not pass if no autoscaler was verified.
  return exitCode || (outcomes.every(({ status }) => status === 'skipped') ? 2 : 0);
}
