// What `bump` and `check` need from a repository.
import type { FileChange } from '../edit/diff.ts';
import type { Declaration } from './declaration.ts';
import type { Location, SourceText, TextEdit } from './text.ts';

/** The files that have been edited in memory, by path. */
export type Revision = ReadonlyMap<string, SourceText>;

/** What one run of a tool deploys, such as a root module with one tfvars file, or an overlay. */
export interface SourceUnit {
  path: string;
  /** True if `path` is a values file that nothing references. */
  isValuesFile?: boolean;
  /** True if a controller applies it to several clusters. */
  isMultiCluster: boolean;
  /** Every file that it reads. */
  dependencies: ReadonlySet<string>;
  declarations: Declaration[];
  /** `declarations[index]` in `revision`. Undefined if the edits made it invalid, or added or removed a declaration. */
  readDeclaration: (revision: Revision, index: number) => Declaration | undefined;
}

export interface Sources {
  /** The units that read a selected file and declare an autoscaler. */
  units: SourceUnit[];
  isSelected: (path: string) => boolean;
  locateEdit: (revision: Revision, edit: TextEdit) => Location;
  applyEdits: (revision: Revision, edits: TextEdit[]) => Revision;
  listChanges: (revision: Revision) => FileChange[];
}
