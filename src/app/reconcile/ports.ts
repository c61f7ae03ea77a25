// The external systems that a reconciliation uses. Adapters return expected conditions, and throw `ExternalError` for others.
import type { RequestOptions } from 'node:https';
import type { Autoscaler, NamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import type { Pod } from '../../domain/autoscaler/pod.ts';
import type { Lease } from '../../domain/autoscaler/signals.ts';
import type { AutoscalerStatus } from '../../domain/autoscaler/status.ts';
import type { ClusterId, ClusterInfo, Scope } from '../../domain/model/cluster.ts';
import type { VersionUpdate } from '../../domain/model/control-plane.ts';
import type { GitSource } from '../../domain/model/git-source.ts';
import type { Access } from '../../domain/model/rbac.ts';
import type { Severity } from '../../domain/model/reasons.ts';
import type { Settings } from '../../domain/model/settings.ts';
import type { Minor } from '../../domain/model/version.ts';
import type { RequiredApi } from '../../domain/preflight/access.ts';
import type { TaggedGroup } from '../../domain/preflight/empty-groups.ts';
import type { Workload } from '../../domain/reconcile/observation.ts';
import type { ProposalRequest, ProposalResult } from '../../domain/reconcile/proposal.ts';
import type { ReconcileResult } from '../../domain/reconcile/result.ts';
import type { DeploymentPatch, KubernetesEvent } from '../../domain/reconcile/write.ts';
import type { CanaryBlocker, CanaryRequest } from '../../domain/rollout/canary-admission.ts';
import type { CanaryState } from '../../domain/rollout/canary.ts';
import type { RolloutState } from '../../domain/rollout/state.ts';
import type { GetCatalog } from './registry-ports.ts';

export interface Ports {
  eks: Eks;
  connectKubernetes: (cluster: ClusterInfo) => Kubernetes;
  getCatalog: GetCatalog;
  describeScalingGroups: (scope: Scope, names: string[]) => Promise<TaggedGroup[]>;
  getSettings: (cluster: ClusterId) => Settings;
  /** Brings the pull request for a cluster's source into line with a proposal. */
  ensurePullRequest: (request: ProposalRequest) => Promise<ProposalResult>;
  /** Whether a pull request that reverts `tag` in `source` has been merged. */
  hasMergedRevert: (source: GitSource, tag: string) => Promise<boolean>;
  /** A dry run needs none. */
  canary?: Canary;
  /**
   * Receives the expected result before an image is patched, so that a redelivered job knows of the patch. If it throws,
   * no rollout starts, but a rollback does.
   */
  recordPendingPatch?: (result: ReconcileResult) => Promise<void>;
  log: Log;
  getNowMs: () => number;
}

export type Log = (severity: Severity, event: string, fields: object) => void;

export interface Canary {
  getState: (tag: string) => Promise<CanaryState>;
  findBlocker: (request: CanaryRequest) => Promise<CanaryBlocker | undefined>;
  /** Undefined if the cluster now holds a slot, or needs none. */
  acquireSlot: (request: CanaryRequest) => Promise<CanaryBlocker | undefined>;
  releaseSlot: (request: Pick<CanaryRequest, 'clusterArn' | 'tag' | 'digest'>) => Promise<void>;
  /** Removes the slots and the failures of deleted clusters from one image's record. */
  removeClusters: (imageKey: string, clusterArns: string[]) => Promise<void>;
  /** Renews or releases the cluster's slot, and counts the rollout's result. */
  reportRollout: (clusterArn: string, rollout: RolloutState, options: { holdsSlot: boolean }) => Promise<void>;
  /** The same, for a rollout that may have started without a slot. */
  adoptRollout: (
    clusterArn: string,
    rollout: RolloutState,
    options: { holdsSlot: boolean; canLiftQuarantine: boolean },
  ) => Promise<void>;
}

/** A record as it was read. An absent record has no `value` and revision 0. */
export interface Versioned<Value> {
  value?: Value;
  revision: number;
}

export interface CanaryStore {
  getCanaryState: (imageKey: string) => Promise<Versioned<CanaryState>>;
  /** False if the stored revision is no longer `expectedRevision`. */
  putCanaryState: (imageKey: string, state: CanaryState, expectedRevision: number) => Promise<boolean>;
}

export interface Eks {
  listClusters: (scope: Scope) => Promise<ClusterId[]>;
  describeCluster: (id: ClusterId) => Promise<ClusterInfo>;
  /** Undefined if there is no such update, or it does not change the version. */
  getVersionUpdate: (id: ClusterId, updateId: string) => Promise<VersionUpdate | undefined>;
  listVersionUpdates: (id: ClusterId) => Promise<VersionUpdate[]>;
}

export interface ClusterCredentials {
  headers: Record<string, string>;
  /** A kubeconfig's proxy, client certificate and server name. */
  transport?: Pick<RequestOptions, 'agent' | 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;
}

/** How to reach a cluster's API server, apart from its identity in EKS. */
export interface ClusterConnection {
  endpoint: string;
  /** A PEM bundle. */
  certificateAuthority: string;
  /** The kubeconfig context that printed commands name. */
  kubeContext: string;
  /** Returns credentials that are valid at `nowMs`. */
  getCredentials: (nowMs: number) => Promise<ClusterCredentials>;
  /** The likely cause of HTTP 401, as a sentence. */
  unauthorizedHint: string;
  /** The likely cause of a network error, as a sentence. */
  unreachableHint: string;
}

export interface PodLogOptions {
  previousRun: boolean;
  sinceSeconds?: number;
}

export interface Kubernetes extends Disposable {
  /** The API server's clock minus the local clock, from the responses so far. */
  getClockOffsetMs: () => number;
  getServerMinor: () => Promise<Minor | undefined>;
  /** Reads one Deployment, or without `deploymentRef` searches every namespace. */
  listAutoscalers: (deploymentRef?: NamespacedName) => Promise<Autoscaler[]>;
  getWorkload: (autoscaler: Autoscaler) => Promise<Workload>;
  /** Undefined if the autoscaler's flags disable it, or it does not exist. */
  getStatus: (autoscaler: Autoscaler) => Promise<AutoscalerStatus | undefined>;
  getLease: (autoscaler: Autoscaler) => Promise<Lease | undefined>;
  readPodLog: (autoscaler: Autoscaler, pod: Pod, options: PodLogOptions) => Promise<string>;
  isApiServed: (api: RequiredApi) => Promise<boolean>;
  /** Those of `accesses` that the API server denies the autoscaler's service account. */
  listDeniedAccess: <Request extends Access>(autoscaler: Autoscaler, accesses: Request[]) => Promise<Request[]>;
  /** Conditional on the Deployment's `resourceVersion`. */
  patchDeployment: (
    autoscaler: Autoscaler,
    patch: DeploymentPatch,
    options: { dryRun: boolean },
  ) => Promise<PatchResult>;
  removeManagedFieldsEntry: (autoscaler: Autoscaler) => Promise<PatchResult>;
  createEvent: (autoscaler: Autoscaler, event: KubernetesEvent, nowMs: number) => Promise<void>;
}

export type PatchResult =
  /** `autoscaler` is the Deployment that the API server returned. */
  | { kind: 'applied'; autoscaler: Autoscaler }
  | { kind: 'conflict' }
  /** Admission control denied the patch. */
  | { kind: 'denied'; message: string };
