const formatRow = (cells: (string | number)[]) => `| ${cells.join(' | ')} |`;

export const formatMarkdownTable = (titles: string[], rows: (string | number)[][]): string =>
  [formatRow(titles), `|${'---|'.repeat(titles.length)}`, ...rows.map(formatRow)].join('\n');
