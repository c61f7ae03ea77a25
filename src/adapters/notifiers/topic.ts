// An SNS topic. SNS drops the attributes of a message that has a text for each protocol, so all subscriptions get one text.
import { paginateListSubscriptionsByTopic, PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import type { Alert } from '../../domain/notifications/alert.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import { callAws, getBaseOptions } from '../aws/client.ts';
import { collectPages } from '../aws/paging.ts';
import { formatChatText } from './chat-text.ts';

const AMAZON_Q_ENDPOINT = /^https:\/\/[^/]*\.chatbot\.amazonaws\.com(?:\/|$)/;
const MAX_DESCRIPTION_LENGTH = 8000;

/** Amazon Q Developer drops any message that is not in this format. It is indented for the other subscriptions. */
function formatCustomNotification(alert: Alert): string {
  const description = formatChatText(alert, MAX_DESCRIPTION_LENGTH);
  const content = { textType: 'client-markdown', title: alert.subject, description };
  return JSON.stringify(
    { version: '1.0', source: 'custom', content, metadata: { enableCustomActions: false } },
    undefined,
    2,
  );
}

export function createTopic(TopicArn: string): (alert: Alert) => Promise<void> {
  const client = new SNSClient(getBaseOptions());

  /** True also if the listing is denied, because every subscription accepts the format of Amazon Q. */
  async function needsAmazonQFormat(): Promise<boolean> {
    const pages = paginateListSubscriptionsByTopic({ client }, { TopicArn });
    const subscriptions = await catchExternalError(() =>
      callAws('sns:ListSubscriptionsByTopic', () => collectPages(pages, (page) => page.Subscriptions)),
    );
    if (!(subscriptions instanceof ExternalError))
      return subscriptions.some(({ Endpoint = '' }) => AMAZON_Q_ENDPOINT.test(Endpoint));
    if (subscriptions.retryable) throw subscriptions;
    return true;
  }

  return async (alert) => {
    const { subject: Subject, text, status, severity } = alert;
    const Message = (await needsAmazonQFormat()) ? formatCustomNotification(alert) : text;
    // For subscriptions' filter policies.
    const MessageAttributes = {
      status: { DataType: 'String', StringValue: status },
      severity: { DataType: 'String', StringValue: severity },
    };
    await callAws('sns:Publish', () =>
      client.send(new PublishCommand({ TopicArn, Subject, Message, MessageAttributes })),
    );
  };
}
