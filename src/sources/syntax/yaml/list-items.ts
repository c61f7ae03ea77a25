// Finds the items of a `kind: List` without parsing it, because `kubectl get` prints a whole cluster as one document.

interface Range {
  start: number;
  end: number;
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]/g;

function* listJsonItems(content: string): Generator<Range> {
  let [depth, start, key] = [0, 0, ''];
  for (const { 0: token, index } of content.matchAll(JSON_TOKEN)) {
    if (token === '{' || token === '[') {
      if (++depth === 3) start = index;
    } else if (token === '}' || token === ']') {
      if (depth-- === 3 && key === '"items"') yield { start, end: index + 1 };
    } else if (depth === 1) key = token;
  }
}

/** An item ends at the next line, other than a comment, that is not indented further than its dash. */
function* listYamlItems(content: string): Generator<Range> {
  const header = /^items:[ \t]*\r?\n(?=( *)- )/m.exec(content);
  if (!header) return;
  const [{ length: headerLength }, indent = ''] = header;
  const itemEnd = new RegExp(String.raw`\r?\n(?= {0,${indent.length}}[^\s#])|$`, 'g');
  for (
    let lineStart = header.index + headerLength;
    content.startsWith(`${indent}- `, lineStart);
    lineStart = itemEnd.lastIndex
  ) {
    const start = lineStart + indent.length + 2;
    itemEnd.lastIndex = start;
    yield { start, end: itemEnd.exec(content)?.index ?? content.length };
  }
}

/** The result is empty for any other document, and for a List in YAML's flow style. */
export const listItemRanges = (content: string): Range[] => [
  ...(/^\s*\{\s*"/.test(content) ? listJsonItems(content) : listYamlItems(content)),
];
