// A change to the autoscaler's Deployment, and its representation as chart values and as a patch.
import { parseImage } from '../../model/image.ts';

export interface DeploymentChange {
  image?: string;
  replicas?: number;
  region?: string;
  rollingUpdate?: { maxSurge: number; maxUnavailable: number };
  /** The name of a flag to delete. */
  removedFlag?: string;
  /** A flag to add, or to overwrite if the container already passes it. */
  assignedFlag?: { name: string; value: string };
}

export interface ChartValues {
  [key: string]: ChartValues | string | number;
}

/** The values of the upstream cluster-autoscaler chart. No value can express `removedFlag`. */
export function buildChartValues(change: DeploymentChange): ChartValues {
  const { image, replicas, region, rollingUpdate, assignedFlag } = change;
  return {
    ...(rollingUpdate && { updateStrategy: { type: 'RollingUpdate', rollingUpdate } }),
    ...(replicas !== undefined && { replicaCount: replicas }),
    ...(region && { awsRegion: region }),
    ...(assignedFlag && { extraArgs: { [assignedFlag.name]: assignedFlag.value } }),
    ...(image && { image: buildImageValues(image) }),
  };
}

/** The chart renders `repository:tag`, so a digest is appended to `tag`. */
function buildImageValues(image: string): ChartValues {
  const { repository, tag = 'latest', digest } = parseImage(image);
  return { repository, tag: digest ? `${tag}@${digest}` : tag };
}

/** A strategic merge patch without the flags: a patch replaces `command` and `args` as a whole. */
export function buildDeploymentPatch(containerName: string, change: DeploymentChange): { spec: object } | undefined {
  const { image, replicas, region, rollingUpdate } = change;
  const container = { ...(image && { image }), ...(region && { env: [{ name: 'AWS_REGION', value: region }] }) };
  const spec = {
    ...(rollingUpdate && { strategy: { type: 'RollingUpdate', rollingUpdate } }),
    ...(replicas !== undefined && { replicas }),
    ...((image || region) && { template: { spec: { containers: [{ name: containerName, ...container }] } } }),
  };
  return Object.keys(spec).length > 0 ? { spec } : undefined;
}
