import { formatExcerpt } from '../../util/text.ts';
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import { DISCOVERY_FLAG, ENABLED_TAG, listDiscoveryTags } from '../autoscaler/discovery.ts';
import { formatDeploymentFix } from '../autoscaler/fixes/deployment-fix.ts';
import type { Finding } from '../model/outcome.ts';

/** An Auto Scaling group of `otherCluster` that the autoscaler scales. */
export interface AdoptedGroup {
  name: string;
  otherCluster: string;
}

/** An error for each of `adoptedGroups`. Without any, a warning if the flags would select another cluster's groups. */
export function checkSharedDiscovery(
  autoscaler: Autoscaler,
  clusterName = 'CLUSTER',
  adoptedGroups: AdoptedGroup[] = [],
): Finding[] {
  const createFinding = (severity: Finding['severity'], message: string): Finding => ({
    code: 'shared-discovery',
    severity,
    message,
    fix: formatDiscoveryFix(autoscaler, clusterName),
  });
  if (adoptedGroups.length > 0)
    return adoptedGroups.map(({ name, otherCluster }) =>
      createFinding(
        'error',
        `The autoscaler has adopted the group ${formatExcerpt(name)} of the cluster ${formatExcerpt(otherCluster)}. Its instances never become nodes here, so the autoscaler terminates them.`,
      ),
    );

  const tags = listDiscoveryTags(autoscaler.flags);
  if (tags.length === 0 || !tags.every(({ key, value }) => key === ENABLED_TAG && /^(?:true)?$/i.test(value)))
    return [];
  const message = `--${DISCOVERY_FLAG} requires only ${ENABLED_TAG}, which every cluster's groups have. The autoscaler would adopt the groups of another cluster in this account and region, and terminate their instances.`;
  return [createFinding('warning', message)];
}

function formatDiscoveryFix(autoscaler: Autoscaler, clusterName: string): string {
  const value = `asg:tag=${ENABLED_TAG},k8s.io/cluster-autoscaler/${clusterName}`;
  return `# Each group of this cluster must have both tags.\n${formatDeploymentFix(autoscaler, { assignedFlag: { name: DISCOVERY_FLAG, value } })}`;
}
