import dynalite from 'dynalite';
import { sendRequest } from '../../src/adapters/http/http.ts';
import { PRODUCT } from '../../src/domain/model/settings.ts';
import type { Json } from '../cluster/admin.ts';
import { listenOnLoopback, LOOPBACK, type Response } from '../server.ts';

/** The service's table, in the dynalite emulator. */
export async function startTable() {
  const server = dynalite({ createTableMs: 0, deleteTableMs: 0 });
  const url = new URL(`http://${LOOPBACK}:${await listenOnLoopback(server)}`);

  async function handleRequest(action: string, input: string): Promise<Response & { body: string }> {
    const headers = {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `DynamoDB_20120810.${action}`,
      'x-amz-date': '20270101T000000Z',
      authorization: 'AWS4-HMAC-SHA256 Credential=any, SignedHeaders=any, Signature=any',
    };
    const { status, body } = await sendRequest(url, { method: 'POST', headers, body: input });
    return { status, body };
  }
  const callAction = async (action: string, input: object = {}): Promise<Json> =>
    JSON.parse((await handleRequest(action, JSON.stringify({ TableName: PRODUCT, ...input }))).body);

  await callAction('CreateTable', {
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
  });
  return { handleRequest, callAction, [Symbol.dispose]: () => (server.close(() => {}), server.closeAllConnections()) };
}
