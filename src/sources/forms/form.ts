import type { ControllerReader, EntryPointFinder, MatchKind, SourceContext } from '../context.ts';
import type { Declaration } from '../model/declaration.ts';

export interface ParserLimits {
  /** Limits the parser's work on all HCL files together, and so the memory of their syntax trees. */
  maxHclStepCount?: number;
}

/** Everything that the scan and the reader know about one tool. */
export interface Form {
  /** The files that the scan searches for the autoscaler. */
  paths?: {
    /** Also a candidate if only its path names the autoscaler. A selected one that cannot be read is an error. */
    configuration?: RegExp;
    /** Skipped if it cannot be read. */
    auxiliary?: RegExp;
    /** Like `auxiliary`, but searched only inside the selected paths. */
    program?: RegExp;
  };
  /** Fills `SourceContext.matches`. */
  contentMatchers?: Partial<Record<MatchKind, (content: string, path: string) => boolean>>;
  /** True if the file may declare Kubernetes objects. */
  hasObjects?: (content: string, path: string) => boolean;
  /** True if the file's `path` keys name directories that a controller applies. */
  appliesDirectories?: (content: string) => boolean;
  /** True if the file applies those directories to a selection of clusters. */
  selectsClusters?: (content: string) => boolean;

  entryPointFinders?: EntryPointFinder[];
  /** By the kind of the object that installs others. */
  controllers?: Record<string, ControllerReader>;
  /** Runs on the declarations of every form. */
  refineDeclaration?: (context: SourceContext, declaration: Declaration) => Declaration;
  /** Returns the function that restores the layout of `path` after an edit, if the form has one for it. */
  findFormatter?: (path: string) => ((original: string, edited: string) => string) | undefined;

  /** For a form that is slow to import. The reader uses the result in place of the form, unless it is undefined. */
  load?: (candidatePaths: ReadonlySet<string>, limits: ParserLimits) => Promise<Form | undefined>;
  /** Wraps the first evaluation of all entry points. */
  limitEvaluation?: <Result>(evaluate: () => Result) => Result;
  /** Runs after the first evaluation of each entry point, of any form. */
  finishEntryPoint?: (isSelected: boolean) => void;
}
