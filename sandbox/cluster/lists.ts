import { getPage } from '../aws/responses.ts';
import type { Json } from './admin.ts';

function matchesSelector(selector: string | null, getValue: (key: string) => unknown): boolean {
  return (selector?.match(/(?:[^,(]|\(.*?\))+/g) ?? []).every((term) => {
    const [, negation, key = '', operator, operand = ''] =
      /^(!?)([\w./-]+)(=|!=| in | notin )?\(?(.*?)\)?$/.exec(term) ?? [];
    const value = getValue(key);
    if (!operator) return (value === undefined) === Boolean(negation);
    return operand.split(',').includes(typeof value === 'string' ? value : '') === ['=', ' in '].includes(operator);
  });
}

/** A filtered page of objects, or of the rows of the table that kubectl shows for Deployments. */
export function buildList(objects: Json[], query: URLSearchParams, accept = ''): Json {
  const [labelSelector, fieldSelector] = [query.get('labelSelector'), query.get('fieldSelector')];
  const selected = objects.filter(
    (object) =>
      matchesSelector(labelSelector, (key) => object.metadata.labels?.[key]) &&
      matchesSelector(fieldSelector, (path) => path.split('.').reduce((node, segment) => node?.[segment], object)),
  );
  const { page, nextToken } = getPage(selected, query.get('continue'), Number(query.get('limit') ?? Infinity));
  const metadata = { continue: nextToken };
  return accept.includes('as=Table')
    ? { kind: 'Table', metadata, rows: page.map(buildTableRow) }
    : { metadata, items: page };
}

function buildTableRow({ metadata, spec }: Json): Json {
  const formatColumn = (field: string) =>
    spec.template.spec.containers.map((container: Json) => container[field]).join(',');
  const selector = Object.entries(spec.selector.matchLabels ?? {}).map((pair) => pair.join('='));
  return {
    cells: [metadata.name, '1/1', 1, 1, '1d', formatColumn('name'), formatColumn('image'), selector.join(',')],
    object: null,
  };
}
