import { FINDINGS } from '../src/domain/model/findings.ts';
import { REASONS, STATUSES } from '../src/domain/model/reasons.ts';
import { formatMarkdownTable } from './markdown.ts';

const buildRows = <Entry>(table: Record<string, Entry>, getCells: (entry: Entry) => (string | number)[]) =>
  Object.entries(table).map(([name, entry]) => [`\`${name}\``, ...getCells(entry)]);

export const formatReasonsPage = (): string => `# Statuses, reasons and findings

Every reconciliation of a cluster produces one outcome. The service logs, publishes and stores it, and the CLI prints it.

| Field | Content |
|---|---|
| \`cluster\` | The ARN. \`...:cluster/*\` is a whole account and region. In \`check\`, \`namespace/name\` |
| \`kubernetesVersion\` | Such as \`1.35\` |
| \`status\`, \`reason\`, \`message\` | The result, as codes from the tables below and as text |
| \`image\` | The Deployment's current image |
| \`desiredImage\`, \`previousImage\` | The image that was or would be set, and the image before the update |
| \`pullRequestUrl\` | The [pull request](pull-requests.md) that changes the cluster's source |
| \`windowOpensAt\` | For \`outside-window\`, the next opening of a maintenance window |
| \`findings\` | Each with a \`code\`, a \`severity\`, a \`message\` and, where there is one, a \`fix\` |

## Statuses

The most severe status is first. The CLI exits with 1 if any status has that code, and otherwise with 2 if any status
has that code or any finding is an error.

${formatMarkdownTable(
  ['Status', 'Meaning', 'Exit code'],
  buildRows(STATUSES, ({ meaning, exitCode }) => [meaning, exitCode]),
)}

## Reasons

The severity is the log level. A cluster whose reason is an \`error\` needs attention.

${formatMarkdownTable(
  ['Reason', 'Severity', 'What to do'],
  buildRows(REASONS, ({ severity, advice }) => [severity, advice]),
)}

## Findings

Before an update, a finding of \`error\` severity blocks it. \`ignoreFindings\` lowers the codes that it names to \`info\`.

${formatMarkdownTable(
  ['Code', 'Meaning, and what to do'],
  buildRows(FINDINGS, (meaning) => [meaning]),
)}
`;
