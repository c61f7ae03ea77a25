import * as z from 'zod';
import { isScopeOff } from '../../config/fleet.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { type Outcome, sortByStatus } from '../../domain/model/outcome.ts';
import { InputError } from '../../util/errors.ts';
import { validateInput } from '../../util/validation.ts';
import { mapClusters } from '../reconcile/map-clusters.ts';
import type { Ports } from '../reconcile/ports.ts';
import { reconcileCluster } from '../reconcile/reconcile.ts';
import { selectClusters } from '../reconcile/select-clusters.ts';
import { startSweep } from './drift-check.ts';
import type { TriggerPorts } from './ports.ts';

// A Lambda response is limited to 6 MB, and an outcome with findings can take several kB.
const MAX_DRY_RUN_CLUSTERS = 1000;
// A larger backfill uses the sweep queue, so that it does not delay an upgrade.
const MAX_URGENT_CLUSTERS = 10;

const payloadSchema = z
  .strictObject({
    clusters: z.array(z.string()).min(1).max(1000).optional(),
    all: z.boolean().optional(),
    dryRun: z.boolean().optional(),
    force: z.boolean().optional(),
  })
  .refine(({ clusters, all }) => Boolean(clusters) !== Boolean(all), 'expected either `clusters` or `"all": true`')
  .refine(({ all, force }) => !(all && force), { path: ['force'], message: 'only for named clusters' });

export type BackfillPayload = z.input<typeof payloadSchema>;

export interface BackfillResult {
  queued: string[];
  /** The outcomes of a dry run, and of the selectors and scopes that failed. */
  outcomes: Outcome[];
}

export async function runBackfill(
  ports: TriggerPorts & Ports,
  payload: unknown,
  idempotencyKey: string,
): Promise<BackfillResult> {
  const {
    clusters: selectors = [],
    all,
    dryRun = false,
    force,
  } = validateInput(payloadSchema, payload, 'Malformed payload');
  if (all && !dryRun) return { ...(await startSweep(ports, 'manual', idempotencyKey)), outcomes: [] };

  const { clusters, failures } = await selectClusters(
    ports.eks,
    await ports.listScopes(),
    selectors,
    !dryRun,
    (scope) => isScopeOff(ports.config, scope),
  );
  if (!dryRun) {
    const jobs = clusters.map((cluster) => ({ ...cluster, trigger: 'manual' as const, force }));
    await ports.queues.sendJobs(jobs.length > MAX_URGENT_CLUSTERS ? 'sweep' : 'urgent', jobs, idempotencyKey);
    return { queued: jobs.map(formatArn), outcomes: failures };
  }

  if (clusters.length > MAX_DRY_RUN_CLUSTERS) {
    throw new InputError(
      `A dry run covers at most ${MAX_DRY_RUN_CLUSTERS} clusters, not ${clusters.length}. Narrow \`clusters\`.`,
    );
  }
  const request = { trigger: 'manual' as const, requestedAt: ports.getNowMs(), dryRun, force, history: {} };
  const results = await mapClusters(clusters, (cluster) => reconcileCluster(ports, { ...request, cluster }));
  return { queued: [], outcomes: sortByStatus([...failures, ...results.map(({ outcome }) => outcome)]) };
}
