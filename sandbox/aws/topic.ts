// An SNS topic, and what each of its subscriptions receives.
import type { Response } from '../server.ts';
import { buildQueryError, buildQueryResult, getPage } from './responses.ts';

export const AMAZON_Q_ENDPOINT = 'https://global.sns-api.chatbot.amazonaws.com';

const MAX_MESSAGE_BYTES = 256 * 2 ** 10;
const PAGE_SIZE = 100;

interface Subscription {
  protocol: string;
  /** Only listed. Nothing is sent to it. */
  endpoint: string;
  /** The accepted values of each message attribute. */
  filterPolicy: Record<string, string[]>;
  messages: string[];
}

function isCustomNotification(message: string): boolean {
  try {
    const { version, source, content } = JSON.parse(message);
    return version === '1.0' && source === 'custom' && content.description.length <= 8000;
  } catch {
    return false;
  }
}

const parseAttributes = (form: URLSearchParams): Map<string, string | null> =>
  new Map(
    [...form]
      .filter(([key]) => /^MessageAttributes\.entry\.\d+\.Name$/.test(key))
      .map(([key, name]) => [name, form.get(key.replace(/Name$/, 'Value.StringValue'))]),
  );

export function createTopic() {
  /** The published messages. `Message` is what email receives, and `HttpsMessage` what an HTTPS subscription does. */
  const alerts: Record<string, string>[] = [];
  const subscriptions: Subscription[] = [];

  function publishMessage(form: URLSearchParams): Response {
    const message = form.get('Message') ?? '';
    if (Buffer.byteLength(message) > MAX_MESSAGE_BYTES)
      return buildQueryError(400, 'InvalidParameter', 'Message too long');
    const isStructured = form.get('MessageStructure') === 'json';
    const textsByProtocol = isStructured ? JSON.parse(message) : { default: message };
    const getText = (protocol: string): string => textsByProtocol[protocol] ?? textsByProtocol.default;
    // SNS drops the attributes of a structured message.
    const attributes = isStructured ? undefined : parseAttributes(form);

    alerts.push({ ...Object.fromEntries(form), Message: getText('email'), HttpsMessage: getText('https') });
    for (const { protocol, endpoint, filterPolicy, messages } of subscriptions) {
      const isMatch = Object.entries(filterPolicy).every(([name, values]) =>
        values.includes(attributes?.get(name) ?? ''),
      );
      if (isMatch && (endpoint !== AMAZON_Q_ENDPOINT || isCustomNotification(getText(protocol))))
        messages.push(getText(protocol));
    }
    return buildQueryResult('Publish', '<MessageId>sent</MessageId>');
  }

  function listSubscriptions(form: URLSearchParams): Response {
    const { page, nextToken } = getPage(subscriptions, form.get('NextToken'), PAGE_SIZE);
    const members = page.map(
      ({ protocol, endpoint }) => `<member><Protocol>${protocol}</Protocol><Endpoint>${endpoint}</Endpoint></member>`,
    );
    return buildQueryResult(
      'ListSubscriptionsByTopic',
      `<Subscriptions>${members.join('')}</Subscriptions>${nextToken ? `<NextToken>${nextToken}</NextToken>` : ''}`,
    );
  }

  return {
    alerts,
    /** Returns the list to which the subscription's messages are appended. */
    addSubscription(protocol: string, endpoint: string, filterPolicy: Subscription['filterPolicy'] = {}): string[] {
      const messages: string[] = [];
      subscriptions.push({ protocol, endpoint, filterPolicy, messages });
      return messages;
    },
    handleRequest: (action: string, form: URLSearchParams): Response =>
      action === 'ListSubscriptionsByTopic' ? listSubscriptions(form) : publishMessage(form),
  };
}
