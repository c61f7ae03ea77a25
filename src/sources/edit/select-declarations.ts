// Which declarations the given version is for. The others read a selected file too, and must not change.
import { getFlagValues } from '../../domain/autoscaler/command-line.ts';
import type { Declaration } from '../model/declaration.ts';
import type { Sources, SourceUnit } from '../model/units.ts';

export interface UnitDeclaration {
  unit: SourceUnit;
  index: number;
  declaration: Declaration;
}

export interface DeclarationSelection {
  selected: UnitDeclaration[];
  others: UnitDeclaration[];
  /** True if the version is that of the named clusters, and `selected` serve other clusters. */
  isAmbiguous: boolean;
}

/** The cluster names in the discovery tags. */
function listClusterNames({ declaration }: UnitDeclaration): string[] {
  const flags = declaration.kind === 'installation' ? declaration.autoscaler.flags : [];
  const tags = getFlagValues(flags, 'node-group-auto-discovery').join(',');
  const names = tags.matchAll(/(?:cluster-autoscaler|\/cluster)\/([\w-]+)(?=[,=]|$)/g).map(([, name = '']) => name);
  return [...names].filter((name) => name !== 'enabled');
}

/** A path that holds no entry point, such as a base, a module or a chart, stands for everything that uses it. */
export function selectDeclarations({ units, isSelected }: Sources, clusterNames?: string[]): DeclarationSelection {
  const all = units.flatMap((unit) => unit.declarations.map((declaration, index) => ({ unit, index, declaration })));
  const hasEntryPoint = units.some(({ path, isValuesFile }) => isSelected(path) && !isValuesFile);
  const inPath = hasEntryPoint ? all.filter(({ unit }) => isSelected(unit.path)) : all;
  const named = inPath.filter((candidate) => listClusterNames(candidate).some((name) => clusterNames?.includes(name)));
  const selected = named.length > 0 ? named : inPath;
  const servesOtherCluster =
    !hasEntryPoint &&
    selected.some((candidate) => !isSelected(candidate.unit.path) && listClusterNames(candidate).length > 0);
  return {
    selected,
    others: [...new Set(all).difference(new Set(selected))],
    isAmbiguous:
      clusterNames !== undefined &&
      named.length === 0 &&
      (selected.length > clusterNames.length ||
        servesOtherCluster ||
        (clusterNames.length === 1 && selected.some(({ unit }) => unit.isMultiCluster))),
  };
}
