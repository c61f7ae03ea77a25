import { type Alert, joinEntries } from '../../domain/notifications/alert.ts';

const formatCodeBlock = (text: string): string => `\`\`\`\n${text}\n\`\`\``;

const escapeMarkup = (text: string): string =>
  text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll('`', "'")
    .replace(/@(?!sha\d+:)/g, '@\u2060');

/**
 * At most `maxLength` characters of Slack's markup. A code block with no `<`, and no `@` before a name, can neither
 * mention anyone nor end early.
 */
export const formatChatText = ({ entries }: Alert, maxLength: number): string =>
  formatCodeBlock(joinEntries(entries, maxLength - formatCodeBlock('').length, escapeMarkup));
