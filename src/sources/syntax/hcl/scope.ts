// What an HCL expression can refer to.
import type { Minor } from '../../../domain/model/version.ts';
import { InputError } from '../../../util/errors.ts';
import type { UnknownValue, Value } from '../../model/value.ts';
import type { HclFile } from './edit.ts';
import type { HclValue } from './traits.ts';

/** `cause` names the call, and stands for any part of the result that is unknown. Undefined is the same as `cause`. */
export type HclFunction = (args: HclValue[], scope: HclScope, cause: UnknownValue) => Value | undefined;

export interface HclScope extends HclFile {
  /** The value of a root name such as `var` or `local`. */
  resolveName: (name: string) => Value | undefined;
  functions: Record<string, HclFunction>;
  /** The target version, for which any reference to the cluster's version stands. */
  minor: Minor;
  /** Shared by all the scopes of one entry point. */
  usage: { evaluationCount: number };
  /** Inside an argument of `try` or `can`. `mayFail` becomes true if any part of it may be an error. */
  attempt?: { mayFail: boolean };
}

const MAX_EVALUATION_COUNT = 25_000;

/** Ends an evaluation whose work grows exponentially. Each item that an operation puts in a list counts as one. */
export function countEvaluation({ usage, source }: HclScope, count = 1): void {
  usage.evaluationCount += count;
  if (usage.evaluationCount > MAX_EVALUATION_COUNT)
    throw new InputError(
      `${source.locate(0)?.path ?? 'The configuration'} expands to more than ${MAX_EVALUATION_COUNT} expressions.`,
    );
}

export const extendScope = (scope: HclScope, names: Record<string, Value | undefined>): HclScope => ({
  ...scope,
  resolveName: (name) => (Object.hasOwn(names, name) ? names[name] : scope.resolveName(name)),
});
