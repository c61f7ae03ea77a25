import * as fc from 'fast-check';

export const assertProperty = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 300 });

export const identifier = fc.stringMatching(/^[a-z][a-z\d-]{0,12}$/);

const SYNTAX_FRAGMENTS = [
  'v1.',
  '35',
  '.',
  ':',
  '/',
  '@',
  '--',
  '=',
  '$',
  '${',
  '$(',
  ')',
  '}',
  '"',
  "'",
  '\\',
  '\n',
  ' ',
  '#',
  '[',
  '*',
  '&',
  '\u001B',
  '\u202E',
  'cluster-autoscaler',
  '__proto__',
  'Cluster-autoscaler status at ',
];
export const arbitraryText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...SYNTAX_FRAGMENTS), maxLength: 30 }),
  fc.json(),
);
