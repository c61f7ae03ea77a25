// The conditions that end a reconciliation before the Kubernetes API is called.
import type { ClusterInfo } from '../model/cluster.ts';
import { createCondition } from '../model/outcome.ts';
import type { Settings } from '../model/settings.ts';
import { createConclusion, type Conclusion } from './conclusion.ts';

export const findOffConclusion = ({ mode }: Settings, source: string): Conclusion | undefined =>
  mode === 'off'
    ? createConclusion(createCondition('skipped', 'off', `${source} sets the mode of this cluster to off.`))
    : undefined;

export function findStateConclusion({ state }: ClusterInfo): Conclusion | undefined {
  switch (state) {
    case 'creating':
      return createConclusion(
        createCondition('waiting', 'cluster-new', 'The cluster is being created.'),
        'new-cluster',
      );
    case 'inactive':
      return createConclusion(
        createCondition('skipped', 'not-managed', 'The cluster is being deleted, or has failed.'),
      );
    case 'unmanaged':
      return createConclusion(createCondition('skipped', 'not-managed', 'This is a connected or Outposts cluster.'));
    case 'active':
    case 'updating':
      return undefined;
  }
}
