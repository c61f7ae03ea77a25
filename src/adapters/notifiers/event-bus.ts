import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import pRetry from 'p-retry';
import type { Outcome } from '../../domain/model/outcome.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { getBaseOptions, callAws, PARTIAL_FAILURE_RETRIES } from '../aws/client.ts';

export function createEventBus(EventBusName: string): (outcome: Outcome) => Promise<void> {
  const client = new EventBridgeClient(getBaseOptions());

  async function putEvent(outcome: Outcome) {
    const entry = {
      EventBusName,
      Source: PRODUCT,
      DetailType: 'Cluster Autoscaler Outcome',
      Resources: [outcome.cluster],
      Detail: JSON.stringify(outcome),
    };
    const { Entries: [result] = [] } = await client.send(new PutEventsCommand({ Entries: [entry] }));
    if (result?.ErrorCode) throw new Error(`the entry was rejected: ${result.ErrorCode}`);
  }

  return (outcome) => callAws('events:PutEvents', () => pRetry(() => putEvent(outcome), PARTIAL_FAILURE_RETRIES));
}
