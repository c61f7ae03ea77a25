// A Slack incoming webhook.
import { randomUUID } from 'node:crypto';
import { SERVICE_SCOPE } from './aws/principals.ts';
import type { Sandbox } from './sandbox.ts';
import { startServer } from './server.ts';

export const SLACK_SECRET_ARN = `arn:aws:secretsmanager:${SERVICE_SCOPE.region}:${SERVICE_SCOPE.account}:secret:slack-AbCdEf`;

// Slack posts a longer text as several messages.
const MESSAGE_PATTERN = /.{1,4000}/gs;

/** Stores the webhook's URL as the secret SLACK_SECRET_ARN. */
export async function startSlack({ traffic, aws }: Sandbox) {
  const key = randomUUID();
  const messages: string[] = [];
  const server = await startServer((request) =>
    traffic.dispatchCall({ service: 'slack', action: request.method, request }, () => {
      if (!request.url.pathname.endsWith(key)) return { status: 404, body: 'no_service' };
      const { text } = JSON.parse(request.body);
      if (!text) return { status: 400, body: 'no_text' };
      messages.push(...text.match(MESSAGE_PATTERN));
      return { status: 200, body: 'ok' };
    }),
  );
  aws.secrets.set(SLACK_SECRET_ARN, `${server.url}/services/T0/B0/${key}`);
  return { ...server, key, messages };
}
