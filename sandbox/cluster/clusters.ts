import type { ClusterId } from '../../src/domain/model/cluster.ts';
import { parseImage } from '../../src/domain/model/image.ts';
import { createEksCluster, type EksCluster } from '../aws/eks-cluster.ts';
import { SERVICE_SCOPE } from '../aws/principals.ts';
import type { Certificate } from '../certificate.ts';
import { startServer } from '../server.ts';
import type { Traffic } from '../traffic.ts';
import type { Json } from './admin.ts';
import { parseAccess } from './api-server.ts';
import type { AutoscalerOptions, Timings } from './autoscaler.ts';
import { createFakeCluster } from './fake.ts';
import { createClusterHandle, SHIPPED_ENROLMENT } from './handle.ts';
import { buildAutoscalerObjects, type InstallOptions } from './install.ts';
import type { Behaviour } from './kubelet.ts';

export interface ClusterOptions extends Partial<ClusterId>, AutoscalerOptions {
  version: string;
  tags?: Record<string, string>;
  /** An image, a tag or install options. If it is undefined, the cluster has no autoscaler. */
  autoscaler?: string | InstallOptions;
  /** By default, the shipped RBAC. */
  enrolment?: Json[];
  /** Image behaviours on this cluster only, by tag. */
  behaviours?: Record<string, Behaviour>;
}

export interface SandboxContext {
  eksClusters: Map<string, EksCluster>;
  /** Image behaviours on every cluster, by tag. The default is 'works'. */
  behaviours: Record<string, Behaviour>;
}

/** Registers the cluster with EKS, and resolves the options that fake and real clusters share. */
export function createClusterParts(
  options: ClusterOptions,
  server: { endpoint: string; cert: string },
  context: SandboxContext,
) {
  const { autoscaler, enrolment = SHIPPED_ENROLMENT, behaviours = {}, statusNodeGroups, schedulablePodCount } = options;
  const install = typeof autoscaler === 'string' ? { image: autoscaler } : autoscaler;
  const eks = createEksCluster({
    ...SERVICE_SCOPE,
    name: 'prod',
    tags: {},
    ...options,
    endpoint: server.endpoint,
    certificateAuthority: server.cert,
  });
  context.eksClusters.set(eks.arn, eks);
  return {
    eks: Object.assign(eks, { behaviours }),
    install: install ?? { image: 'none' },
    buildObjects: () => [...(install ? buildAutoscalerObjects(install) : []), ...enrolment],
    statusNodeGroups,
    listEmptyGroups: () =>
      eks.nodeGroups.filter(({ instances = [] }) => instances.length === 0).map(({ name }) => name),
    schedulablePodCount,
    getBehaviour: (image: string): Behaviour => {
      const { tag = '' } = parseImage(image);
      return behaviours[tag] ?? context.behaviours[tag] ?? 'works';
    },
  };
}

/** One HTTPS server for every fake cluster, each under its own path prefix. */
export async function startClusters(
  traffic: Traffic,
  certificate: Certificate,
  timings: Timings,
  context: SandboxContext,
) {
  const clusters: { eks: EksCluster; fakeCluster: ReturnType<typeof createFakeCluster> }[] = [];

  const server = await startServer((request) => {
    const { method, headers } = request;
    const [, index, path = ''] = /^\/(\d+)(.*)$/.exec(request.url.pathname) ?? [];
    const { eks, fakeCluster } = clusters[Number(index)] ?? {};
    const action = `${method} ${parseAccess(method, path).resource}`;
    return traffic.dispatchCall({ service: 'kubernetes', action, cluster: eks?.arn, request }, () => {
      const user = eks?.authenticate(headers.authorization?.replace('Bearer ', '') ?? '');
      if (!fakeCluster || !user) return { status: 401, body: { message: 'Unauthorized' } };
      const url = new URL(path + request.url.search, request.url);
      const body = request.body ? JSON.parse(request.body) : undefined;
      return fakeCluster.handleRequest({
        user,
        method,
        url,
        body,
        accept: headers.accept,
        contentType: headers['content-type'],
      });
    });
  }, certificate);

  function addCluster(options: ClusterOptions) {
    const endpoint = `${server.url}/${clusters.length}`;
    const { eks, install, ...parts } = createClusterParts(options, { endpoint, cert: certificate.cert }, context);
    const webhook: { mutateImage?: (image: string) => string } = {};
    const cluster = Object.assign(eks, webhook);
    const mutateImage = (image: string): string => cluster.mutateImage?.(image) ?? image;
    const fakeCluster = createFakeCluster({ ...parts, getVersion: eks.getVersion, timings, mutateImage });
    clusters.push({ eks, fakeCluster });
    return Object.assign(cluster, createClusterHandle(fakeCluster.admin, install), { readLog: fakeCluster.readLog });
  }

  return { ...server, addCluster };
}
