// Quoting for the languages in which fixes are printed.
import { dump } from 'js-yaml';
import { formatShellCommand } from '../../../util/text.ts';

/** A comment in shell, YAML and HCL. Line breaks in `text` are removed, so that a name cannot end the comment. */
export const formatComment = (text: string): string => `# ${text.replace(/\s+/g, ' ')}`;

export const formatYaml = (value: object, flowLevel = -1): string =>
  dump(value, { flowLevel, noRefs: true, lineWidth: -1 }).trimEnd();

/** JSON is valid HCL once its template sequences are escaped. */
export const formatHclValue = (value: object | string | number): string =>
  JSON.stringify(value).replace(/([$%])\{/g, '$1$1{');

/** `kubeContext` is undefined for a manifest, which has no cluster. */
export const formatKubectl = (kubeContext: string | undefined, verb: string, ...args: string[]): string =>
  formatShellCommand(
    'kubectl',
    ...verb.split(' '),
    ...(kubeContext === undefined ? [] : ['--context', kubeContext]),
    ...args,
  );
