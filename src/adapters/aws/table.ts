// The DynamoDB table. An item has a key, a revision for conditional writes, and one record as JSON.
import {
  type AttributeValue,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  paginateQuery,
  paginateScan,
  PutItemCommand,
} from '@aws-sdk/client-dynamodb';
import type { CanaryStore, Versioned } from '../../app/reconcile/ports.ts';
import type { RecordStore } from '../../app/service/ports.ts';
import { decodeCanaryState, encodeCanaryState } from '../../codecs/canary-state.ts';
import { decodeClusterRecord, encodeClusterRecord } from '../../codecs/cluster-record.ts';
import type { ClusterId, Scope } from '../../domain/model/cluster.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import type { ClusterRecord } from '../../domain/notifications/cluster-record.ts';
import type { CanaryState } from '../../domain/rollout/canary.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import { DAY_MS, SECOND_MS } from '../../util/time.ts';
import { callAws, type ClientOptions, hasErrorName, ignoreNotFound } from './client.ts';
import { collectPages } from './paging.ts';

type Item = Record<string, AttributeValue>;
type TableOptions = ClientOptions & { region?: string };

const TableName = PRODUCT;
const IMAGE_PARTITION = 'image';
// Expires the records of an account or region that has left the configuration.
const RECORD_TTL_MS = 14 * DAY_MS;

const formatPartitionKey = ({ account, region }: Scope): string => `${account}:${region}`;
const buildClusterKey = (cluster: ClusterId): Item => ({
  pk: { S: formatPartitionKey(cluster) },
  sk: { S: cluster.name },
});
const buildImageKey = (imageKey: string): Item => ({ pk: { S: IMAGE_PARTITION }, sk: { S: imageKey } });

const createClient = (options: TableOptions): DynamoDBClient =>
  new DynamoDBClient({ ...options, maxAttempts: 3, cacheMiddleware: true });

/** `value` is undefined for an item that is absent or cannot be decoded. */
function decodeItem<Value>(decode: (json: string) => Value, item?: Item): Versioned<Value> {
  const revision = Number(item?.revision?.N ?? 0);
  try {
    return { value: item && decode(item.record?.S ?? ''), revision };
  } catch {
    return { revision };
  }
}

/** An unreadable record can hold a quarantine, so it never counts as absent. */
function decodeCanaryItem(imageKey: string, item?: Item): Versioned<CanaryState> {
  const stored = decodeItem(decodeCanaryState, item);
  if (stored.value || !item) return stored;
  throw new ExternalError(
    'api-error',
    `The table's item ${IMAGE_PARTITION} / ${imageKey} cannot be read. Upgrade ${PRODUCT}, or delete the item.`,
  );
}

const buildGetCommand = (Key: Item): GetItemCommand => new GetItemCommand({ TableName, Key, ConsistentRead: true });

async function getItem(client: DynamoDBClient, key: Item): Promise<Item | undefined> {
  return (await callAws('dynamodb:GetItem', () => client.send(buildGetCommand(key)))).Item;
}

function putItem(client: DynamoDBClient, attributes: Item, json: string, expectedRevision: number): Promise<boolean> {
  const command = new PutItemCommand({
    TableName,
    Item: { ...attributes, record: { S: json }, revision: { N: String(expectedRevision + 1) } },
    ConditionExpression: expectedRevision === 0 ? 'attribute_not_exists(revision)' : 'revision = :expected',
    ExpressionAttributeValues: expectedRevision === 0 ? undefined : { ':expected': { N: String(expectedRevision) } },
  });
  return callAws('dynamodb:PutItem', () =>
    client.send(command).then(
      () => true,
      (error: unknown) => (hasErrorName(error, 'ConditionalCheckFailedException') ? false : Promise.reject(error)),
    ),
  );
}

async function listSortKeys(client: DynamoDBClient, partitionKey: string): Promise<string[]> {
  const query = {
    TableName,
    KeyConditionExpression: 'pk = :scope',
    ExpressionAttributeValues: { ':scope': { S: partitionKey } },
    ProjectionExpression: 'sk',
  };
  const items = await callAws('dynamodb:Query', () =>
    collectPages(paginateQuery({ client }, query), (page) => page.Items),
  );
  return items.flatMap(({ sk }) => sk?.S ?? []);
}

export function createTable(options: TableOptions): RecordStore & CanaryStore {
  const client = createClient(options);
  return {
    // An unreadable record is replaced, because the next reconciliation restores its content.
    getRecord: async (cluster) => decodeItem(decodeClusterRecord, await getItem(client, buildClusterKey(cluster))),

    putRecord(cluster, record, expectedRevision) {
      const expiresAt = { N: String(Math.round((record.checkedAt + RECORD_TTL_MS) / SECOND_MS)) };
      return putItem(client, { ...buildClusterKey(cluster), expiresAt }, encodeClusterRecord(record), expectedRevision);
    },

    listRecordNames: (scope) => listSortKeys(client, formatPartitionKey(scope)),

    listImageKeys: () => listSortKeys(client, IMAGE_PARTITION),

    async deleteRecord(cluster) {
      await callAws('dynamodb:DeleteItem', () =>
        client.send(new DeleteItemCommand({ TableName, Key: buildClusterKey(cluster) })),
      );
    },

    getCanaryState: async (imageKey) => decodeCanaryItem(imageKey, await getItem(client, buildImageKey(imageKey))),

    putCanaryState: (imageKey, state, expectedRevision) =>
      putItem(client, buildImageKey(imageKey), encodeCanaryState(state), expectedRevision),
  };
}

/** For the CLI. `denied` does not show that the table exists, because AWS authorizes a call before it finds the resource. */
export async function readServiceCanaryState(
  options: TableOptions,
  imageKey: string,
): Promise<{ kind: 'read'; state?: CanaryState } | { kind: 'no-table' } | { kind: 'denied'; message: string }> {
  const command = buildGetCommand(buildImageKey(imageKey));
  const output = await catchExternalError(() =>
    callAws('dynamodb:GetItem', () => createClient(options).send(command).catch(ignoreNotFound)),
  );
  if (!output) return { kind: 'no-table' };
  if (!(output instanceof ExternalError)) return { kind: 'read', state: decodeCanaryItem(imageKey, output.Item).value };
  if (output.retryable) throw output;
  return { kind: 'denied', message: output.message };
}

/** Every cluster's record. Undefined if there is no table. */
export async function scanRecords(
  options: TableOptions,
  nowMs: number,
): Promise<{ records: ClusterRecord[]; unreadableCount: number } | undefined> {
  const pages = paginateScan({ client: createClient(options) }, { TableName });
  const items = await callAws('dynamodb:Scan', () => collectPages(pages, (page) => page.Items).catch(ignoreNotFound));
  if (!items) return undefined;
  // DynamoDB takes days to delete an expired item. Image records have no expiry, so this excludes them too.
  const currentItems = items.filter(({ expiresAt }) => Number(expiresAt?.N) * SECOND_MS > nowMs);
  const records = currentItems.flatMap((item) => decodeItem(decodeClusterRecord, item).value ?? []);
  return { records, unreadableCount: currentItems.length - records.length };
}
