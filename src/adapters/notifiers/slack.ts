// A Slack incoming webhook. Its URL is the credential, so no error holds it.
import type { Alert } from '../../domain/notifications/alert.ts';
import { ExternalError, getErrorMessage } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { isRetryableStatus, sendRequest } from '../http/http.ts';
import { formatChatText } from './chat-text.ts';

// Slack splits a text of about 4,000 characters into several messages, which breaks its code block.
const MAX_TEXT_LENGTH = 3800;

/** `secret` is the URL, or JSON whose only URL it is. */
export async function postToSlack(secret: string, alert: Alert): Promise<void> {
  const url = URL.parse(/https?:\/\/[^\s"]+/.exec(secret.replaceAll('\\/', '/'))?.[0] ?? '');
  if (!url) throw new ExternalError('access-denied', 'The secret of `slackWebhookSecretArn` holds no URL.');
  const formatCause = (text: string): string =>
    formatExcerpt(text.replaceAll(url.pathname.split('/').at(-1) || url.href, '[redacted]'), 200);

  const title = `${alert.subject}\n`;
  const body = JSON.stringify({
    text: title + formatChatText(alert, MAX_TEXT_LENGTH - title.length),
    unfurl_links: false,
  });
  const options = { method: 'POST', body, headers: { 'content-type': 'application/json' }, maxRetryAfterSeconds: 0 };
  const response = await sendRequest(url, options).catch((error: unknown) => {
    throw new ExternalError('unreachable', `The Slack webhook failed (${formatCause(getErrorMessage(error))}).`, {
      retryable: true,
    });
  });
  const { status } = response;
  if (status !== 200)
    throw new ExternalError('api-error', `The Slack webhook returned HTTP ${status} (${formatCause(response.body)}).`, {
      retryable: isRetryableStatus(status),
    });
}
