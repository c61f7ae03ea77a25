import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import type { Alert } from '../../domain/notifications/alert.ts';
import { callAws, getBaseOptions } from '../aws/client.ts';
import { formatChatText } from './chat-text.ts';

export function createTopic(TopicArn: string): (alert: Alert) => Promise<void> {
  const client = new SNSClient(getBaseOptions());
  return async (alert) => {
    const { subject: Subject, text, status, severity } = alert;
    // Amazon Q Developer subscribes over HTTPS, and drops any message that is not in its own format.
    const content = { textType: 'client-markdown', title: Subject, description: formatChatText(alert) };
    const https = JSON.stringify({
      version: '1.0',
      source: 'custom',
      content,
      metadata: { enableCustomActions: false },
    });
    // For subscriptions' filter policies.
    const MessageAttributes = {
      status: { DataType: 'String', StringValue: status },
      severity: { DataType: 'String', StringValue: severity },
    };
    const message = {
      Subject,
      MessageStructure: 'json',
      Message: JSON.stringify({ default: text, https }),
      MessageAttributes,
    };
    await callAws('sns:Publish', () => client.send(new PublishCommand({ TopicArn, ...message })));
  };
}
