// The table's items for the next digest: one partition for each channel, and one item for each cluster.
import { DeleteItemCommand, DynamoDBClient, paginateQuery, PutItemCommand } from '@aws-sdk/client-dynamodb';
import type { DigestStore } from '../../app/service/ports.ts';
import { decodeDigestEntry, encodeDigestEntry } from '../../codecs/digest-entry.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { callAws, type ClientOptions, hasErrorName } from './client.ts';
import { collectPages } from './paging.ts';

const TableName = PRODUCT;

const buildPartitionKey = (channel: string) => ({ S: `digest:${channel}` });
const buildKey = (channel: string, clusterArn: string) => ({ pk: buildPartitionKey(channel), sk: { S: clusterArn } });

export function createDigestTable(options: ClientOptions): DigestStore {
  const client = new DynamoDBClient(options);

  async function deleteEntry(channel: string, clusterArn: string, expectedJson?: string): Promise<void> {
    const condition = expectedJson && {
      ConditionExpression: '#record = :expected',
      ExpressionAttributeNames: { '#record': 'record' },
      ExpressionAttributeValues: { ':expected': { S: expectedJson } },
    };
    const command = new DeleteItemCommand({ TableName, Key: buildKey(channel, clusterArn), ...condition });
    await callAws('dynamodb:DeleteItem', () =>
      client
        .send(command)
        .catch((error: unknown) =>
          hasErrorName(error, 'ConditionalCheckFailedException') ? undefined : Promise.reject(error),
        ),
    );
  }

  return {
    deleteEntry,
    async putEntry(channel, outcome) {
      const Item = { ...buildKey(channel, outcome.cluster), record: { S: encodeDigestEntry(outcome) } };
      await callAws('dynamodb:PutItem', () => client.send(new PutItemCommand({ TableName, Item })));
    },
    async listEntries(channel) {
      const query = {
        TableName,
        ConsistentRead: true,
        KeyConditionExpression: 'pk = :pk',
        ExpressionAttributeValues: { ':pk': buildPartitionKey(channel) },
      };
      const items = await callAws('dynamodb:Query', () =>
        collectPages(paginateQuery({ client }, query), (page) => page.Items),
      );
      return items.flatMap(({ record }) => {
        const outcome = decodeDigestEntry(record?.S ?? '');
        return outcome ? { outcome, deleteIfUnchanged: () => deleteEntry(channel, outcome.cluster, record?.S) } : [];
      });
    },
  };
}
