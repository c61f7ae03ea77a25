// Amazon Q Developer accepts 8,000 characters.
import { type Alert, truncateText } from '../../domain/notifications/alert.ts';

const MAX_CHAT_LENGTH = 7500;

/** In Slack's markup. A code block with no `<`, and no `@` before a name, can neither mention anyone nor end early. */
export function formatChatText({ text }: Alert): string {
  const escaped = text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll('`', "'")
    .replace(/@(?!sha\d+:)/g, '@\u2060');
  return `\`\`\`\n${truncateText(escaped, MAX_CHAT_LENGTH)}\n\`\`\``;
}
