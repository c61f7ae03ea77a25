// The one reader behind `check` and `bump`: it finds the entry points that concern the selected paths, and evaluates
// each on demand, with any edits that have been made in memory.
import { posix } from 'node:path';
import type { Minor } from '../domain/model/version.ts';
import { InputError } from '../util/errors.ts';
import type { EntryPoint, SourceContext } from './context.ts';
import { editFile, locateEdit } from './edit/edited-file.ts';
import type { FileTree } from './file-tree.ts';
import { expandControllers } from './forms/controllers.ts';
import type { ParserLimits } from './forms/form.ts';
import { FORMS } from './forms/registry.ts';
import { findDeclarations } from './installations.ts';
import type { Declaration } from './model/declaration.ts';
import { NO_DEPLOYMENT_MESSAGE } from './model/preflight.ts';
import type { SourceText } from './model/text.ts';
import type { Revision, Sources, SourceUnit } from './model/units.ts';
import { isInsideAny } from './paths.ts';
import { scanTree } from './scan.ts';

interface ReaderOptions extends ParserLimits {
  minor: Minor;
  /** For a Deployment that names no namespace. */
  namespace?: string;
  /** Shared by the reads of one immutable tree, so that each skips the entry points of the other clusters. */
  summaries?: Map<string, EntryPointSummary>;
}

export interface EntryPointSummary {
  dependencies: Set<string>;
  /** True if it declares an autoscaler, or is invalid. It then replaces the entry points that it reads. */
  isReader: boolean;
}

interface Evaluation extends EntryPointSummary {
  entryPoint: EntryPoint;
  referencedPaths: Set<string>;
  declarations: Declaration[];
  /** The partition of each declaration. */
  partitions: (string | undefined)[];
  error?: InputError;
}

export async function readSources(
  tree: FileTree,
  { minor, namespace, summaries, ...limits }: ReaderOptions,
): Promise<Sources> {
  const { hasObjects, multiClusterPaths, ...scan } = scanTree(tree);
  const forms = await Promise.all(FORMS.map(async (form) => (await form.load?.(scan.candidatePaths, limits)) ?? form));
  const controllers = new Map(forms.flatMap((form) => Object.entries(form.controllers ?? {})));
  const originals = new Map<string, SourceText | undefined>();
  const readOriginal = (path: string): SourceText | undefined => originals.getOrInsertComputed(path, tree.readFile);

  function createContext(
    revision: Revision,
    dependencies = new Set<string>(),
    referencedPaths = new Set<string>(),
  ): SourceContext {
    function peekFile(path: string): SourceText | undefined {
      const original = readOriginal(path);
      // An edit is made at a symbolic link's target.
      return revision.get(original?.locate(0)?.path ?? path) ?? original;
    }
    function readFile(path: string): SourceText | undefined {
      const text = peekFile(path);
      if (text) dependencies.add(path).add(text.locate(0)?.path ?? path);
      return text;
    }
    return {
      ...tree,
      ...scan,
      minor,
      controllers,
      peekFile,
      readFile,
      readOriginal: tree.readFile,
      addReference: (path) => void referencedPaths.add(path),
    };
  }

  function evaluateEntryPoint(entryPoint: EntryPoint, revision: Revision, partition?: string): Evaluation {
    const usage = { entryPoint, dependencies: new Set([entryPoint.path]), referencedPaths: new Set<string>() };
    const context = { ...createContext(revision, usage.dependencies, usage.referencedPaths), partition };
    const options = { namespace, location: { path: entryPoint.path, line: 1 } };
    try {
      const groups = entryPoint.read(context).flatMap((group) => expandControllers(context, group));
      const declarationsByGroup = groups.map((group) =>
        findDeclarations(group, options).map((declaration) =>
          forms.reduce((refined, form) => form.refineDeclaration?.(context, refined) ?? refined, declaration),
        ),
      );
      const declarations = declarationsByGroup.flat();
      const partitions = declarationsByGroup.flatMap((items, index) => items.map(() => groups[index]?.partition));
      return { ...usage, declarations, partitions, isReader: declarations.length > 0 };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { ...usage, declarations: [], partitions: [], isReader: true, error };
    }
  }

  /** Evaluates only the declaration's partition, so that editing each of `n` generated applications takes `n` renderings. */
  function createDeclarationReader(
    entryPoint: EntryPoint,
    partitions: Evaluation['partitions'],
  ): SourceUnit['readDeclaration'] {
    const cache = new WeakMap<Revision, Map<string | undefined, Declaration[]>>();
    return (revision, index) => {
      const partition = partitions[index];
      const current = cache.getOrInsert(revision, new Map()).getOrInsertComputed(partition, () => {
        const evaluation = evaluateEntryPoint(entryPoint, revision, partition);
        return evaluation.declarations.filter((_, other) => evaluation.partitions[other] === partition);
      });
      const indexes = [...partitions.keys()].filter((other) => partitions[other] === partition);
      return current.length === indexes.length ? current[indexes.indexOf(index)] : undefined;
    };
  }

  const hasSelectedPath = (paths: Set<string>): boolean =>
    paths.values().some((path) => isInsideAny(tree.selectedPaths, path));

  function evaluateIfSelected(entryPoint: EntryPoint, key: string): Evaluation {
    const summary = summaries?.get(key);
    if (summary && !hasSelectedPath(summary.dependencies))
      return { ...summary, entryPoint, referencedPaths: new Set(), declarations: [], partitions: [] };
    const evaluation = evaluateEntryPoint(entryPoint, new Map());
    const { dependencies, referencedPaths, isReader } = evaluation;
    const isSelected = hasSelectedPath(dependencies);
    for (const form of forms) form.finishEntryPoint?.(isSelected);
    // What an entry point reads through a reference depends on the selection.
    if (referencedPaths.size === 0 && !isSelected) summaries?.set(key, { dependencies, isReader });
    return evaluation;
  }

  const initialContext = createContext(new Map());
  const evaluateEntryPoints = (): Evaluation[] =>
    forms.flatMap(({ entryPointFinders = [] }, formIndex) =>
      entryPointFinders.flatMap((findEntryPoints, finderIndex) =>
        findEntryPoints(initialContext).map((entryPoint) =>
          evaluateIfSelected(
            entryPoint,
            JSON.stringify([minor, formIndex, finderIndex, entryPoint.path, entryPoint.isValuesFile]),
          ),
        ),
      ),
    );
  const evaluations = forms.reduce(
    (evaluate, { limitEvaluation }) => (limitEvaluation ? () => limitEvaluation(evaluate) : evaluate),
    evaluateEntryPoints,
  )();

  const units = listRoots(evaluations).flatMap(
    ({ entryPoint, dependencies, referencedPaths, declarations, partitions, error }): SourceUnit[] => {
      const isSelected = hasSelectedPath(
        error ? dependencies.intersection(scan.candidatePaths).add(entryPoint.path) : dependencies,
      );
      if (error && isSelected) throw error;
      if (!isSelected || declarations.length === 0) return [];
      const readDeclaration = createDeclarationReader(entryPoint, partitions);
      const { path, isValuesFile } = entryPoint;
      const isMultiCluster = isInsideAny(multiClusterPaths, path) || !dependencies.isDisjointFrom(multiClusterPaths);
      return [
        {
          path,
          isValuesFile,
          isMultiCluster,
          dependencies: dependencies.union(referencedPaths),
          declarations,
          readDeclaration,
        },
      ];
    },
  );
  if (units.length === 0 && !hasObjects) throw new InputError('The input holds no Kubernetes objects.');
  if (units.length === 0 && isChartWithoutDeployment(initialContext))
    throw new InputError(`The input holds the chart's other objects, but not its Deployment. ${NO_DEPLOYMENT_MESSAGE}`);

  return {
    units,
    isSelected: (path) => isInsideAny(tree.selectedPaths, path),
    locateEdit: (revision, edit) => locateEdit(createContext(revision).peekFile(edit.path), edit),
    applyEdits(revision, edits) {
      const { peekFile } = createContext(revision);
      const editedRevision = new Map(revision);
      for (const [path, fileEdits] of Map.groupBy(edits, (edit) => edit.path)) {
        const reformat = forms.map((form) => form.findFormatter?.(path)).find(Boolean);
        editedRevision.set(path, editFile(path, peekFile(path), fileEdits, reformat));
      }
      return editedRevision;
    },
    listChanges: (revision) =>
      [...revision]
        .map(([path, { value }]) => ({ path, before: readOriginal(path)?.value, after: value }))
        .toSorted((a, b) => (a.path < b.path ? -1 : 1)),
  };
}

function isChartWithoutDeployment({ candidatePaths, selectedPaths, peekFile }: SourceContext): boolean {
  const selectedDirectories = new Set(selectedPaths.values().map((path) => posix.dirname(path)));
  const chartDocuments = [...candidatePaths]
    .filter((path) => isInsideAny(selectedPaths, path) || selectedDirectories.has(posix.dirname(path)))
    .flatMap((path) => peekFile(path)?.value.split(/^---/m) ?? [])
    .filter((document) => /helm\.sh\/chart["']?: *["']?cluster-autoscaler-\d/.test(document));
  return chartDocuments.length > 0 && !chartDocuments.some((document) => /kind["']?: *["']?Deployment/.test(document));
}

/** Drops each entry point that another reads, such as a base, a child module or a values file. */
function listRoots(evaluations: Evaluation[]): Evaluation[] {
  const readersByPath = new Map<string, Evaluation[]>();
  for (const reader of evaluations.filter(({ isReader }) => isReader))
    for (const path of reader.dependencies) readersByPath.getOrInsert(path, []).push(reader);
  return evaluations.filter(({ entryPoint: { path }, dependencies }) =>
    (readersByPath.get(path) ?? []).every((reader) => dependencies.has(reader.entryPoint.path)),
  );
}
