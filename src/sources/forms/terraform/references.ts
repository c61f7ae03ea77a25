// Which variables and locals of a module are also used by something other than the autoscaler.
import { hasAutoscalerName } from '../../context.ts';
import { listLabels, listMembers, type Node } from '../../syntax/hcl/parser.ts';
import { type EditFilter } from '../../syntax/hcl/restrict.ts';

/** A resource, a data source or an argument of a module call. */
interface Consumer {
  isAutoscaler: boolean;
  /** Each is a path such as `var.versions.nginx.`, with a trailing dot. */
  references: string[];
}

const REFERENCE = /\b(?:var|local)(?:\.[\w-]+|\["[^"]*"\])+/g;

/** Blanks the lines that have no effect, and keeps every offset. */
export const blankComments = (content: string): string =>
  content.replace(/^[ \t]*(?:(?:#|\/\/|description\b).*|\/\*[^]*?(?:\*\/|$(?![^])))/gm, ({ length }) =>
    ' '.repeat(length),
  );

const listReferences = ({ text }: Node): string[] =>
  (blankComments(text).match(REFERENCE) ?? []).map((reference) => `${reference.replace(/\["(.*?)"\]/g, '.$1')}.`);

function listConsumers(blocks: Node[]): Consumer[] {
  const locals = new Map(
    blocks
      .filter((block) => listLabels(block)[0] === 'locals')
      .flatMap((block) => listMembers(block, 'attribute'))
      .map((attribute) => [`local.${listLabels(attribute)[0]}`, listReferences(attribute)]),
  );
  function createConsumer(node: Node, labels: string[]): Consumer {
    const references = new Set(listReferences(node));
    for (const reference of references)
      for (const indirect of locals.get(reference.split('.', 2).join('.')) ?? []) references.add(indirect);
    return { isAutoscaler: hasAutoscalerName(...labels), references: [...references] };
  }
  return blocks.flatMap((block) => {
    const labels = listLabels(block);
    const [kind, type = ''] = labels;
    // IAM takes no version, flag or chart value.
    if (kind === 'resource' || kind === 'data') return type.startsWith('aws_iam_') ? [] : createConsumer(block, labels);
    const moduleArguments = kind === 'module' ? listMembers(block, 'attribute') : [];
    return moduleArguments
      .filter((argument) => listLabels(argument)[0] !== 'count')
      .map((argument) => createConsumer(argument, [...labels, ...listLabels(argument)]));
  });
}

/** Accepts a path from `var` or `local` that names the autoscaler, or that no other consumer in `blocks` reads. */
export function createSharingFilter(blocks: Node[]): EditFilter {
  let consumers: Consumer[] | undefined;
  return (path) => {
    if (hasAutoscalerName(...path)) return true;
    const edited = `${path.join('.')}.`;
    const readers = (consumers ??= listConsumers(blocks)).filter(({ references }) =>
      references.some((reference) => edited.startsWith(reference) || reference.startsWith(edited)),
    );
    return readers.length <= 1 || readers.every(({ isAutoscaler }) => isAutoscaler);
  };
}
