import { formatArn, getScopeWildcard } from '../../domain/model/cluster.ts';
import type { Trigger } from '../../domain/releases/image-policy.ts';
import type { TriggerPorts } from './ports.ts';

/** Queues one job per scope. Workers list the clusters, so the fleet size does not affect this invocation. */
export async function startSweep(
  { config, listScopes, queues, log, addMetric }: TriggerPorts,
  trigger: Trigger,
  idempotencyKey: string,
): Promise<{ queued: string[] }> {
  if (trigger === 'schedule' && (config.alertTopicArn || config.slackWebhookSecretArn))
    await queues.sendDigestJob(idempotencyKey);
  const jobs = (await listScopes()).map((scope) => ({ ...getScopeWildcard(scope), trigger }));
  await queues.sendJobs('sweep', jobs, idempotencyKey);
  log('info', 'sweep_started', { trigger, scopes: jobs.length });
  if (trigger === 'schedule') addMetric('SweepsStarted', 1);
  return { queued: jobs.map(formatArn) };
}
