import { getBaseOptions } from '../adapters/aws/client.ts';
import { createDigestTable } from '../adapters/aws/digest-table.ts';
import { createTable } from '../adapters/aws/table.ts';
import { postToSlack } from '../adapters/notifiers/slack.ts';
import { createCanary } from '../app/reconcile/canary.ts';
import { createAlertNotifier } from '../app/service/digest.ts';
import type { AlertChannel, Notifier, WorkerPorts } from '../app/service/ports.ts';
import { hasPreferredCanaries } from '../config/fleet.ts';
import { type Config, SERVICE_DEFAULTS } from '../config/schema.ts';
import type { Scope } from '../domain/model/cluster.ts';
import { getPriorityDelayMs } from '../domain/rollout/canary-admission.ts';
import { createBackfillPorts } from './backfill.ts';
import { loadOnFirstCall } from './lazy.ts';
import { readSecret } from './secrets.ts';

// The ids of the notifiers are stored in each record's outbox.
const createBusNotifier = ({ eventBusName = SERVICE_DEFAULTS.eventBusName }: Config): Notifier => ({
  id: 'bus',
  isForOperators: false,
  publish: loadOnFirstCall(async () =>
    (await import('../adapters/notifiers/event-bus.ts')).createEventBus(eventBusName),
  ),
});

function createAlertChannels({ alertTopicArn, slackWebhookSecretArn }: Config): AlertChannel[] {
  const channels: AlertChannel[] = [];
  if (alertTopicArn)
    channels.push({
      id: 'topic',
      sendAlert: loadOnFirstCall(async () =>
        (await import('../adapters/notifiers/topic.ts')).createTopic(alertTopicArn),
      ),
    });
  if (slackWebhookSecretArn)
    channels.push({
      id: 'slack',
      sendAlert: async (alert) => postToSlack(await readSecret(slackWebhookSecretArn), alert),
    });
  return channels;
}

export function createWorkerPorts(serviceScope: Scope): WorkerPorts {
  const ports = createBackfillPorts(serviceScope);
  const { config, identity, getNowMs } = ports;
  const table = createTable(getBaseOptions());
  const [alertChannels, digests] = [createAlertChannels(config), createDigestTable(getBaseOptions())];
  return {
    ...ports,
    records: table,
    canary: createCanary({
      store: table,
      getPriorityDelayMs: (request) => getPriorityDelayMs(request, hasPreferredCanaries(config)),
      getNowMs,
    }),
    notifiers: [createBusNotifier(config), ...alertChannels.map((channel) => createAlertNotifier(channel, digests))],
    alertChannels,
    digests,
    auditCluster: loadOnFirstCall(async () => (await import('./audit.ts')).createAuditor(ports, identity)),
  };
}
