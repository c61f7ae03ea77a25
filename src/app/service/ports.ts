// What the deployed service uses in addition to the ports of a reconciliation.
import type { Job } from '../../codecs/job.ts';
import type { Config } from '../../config/schema.ts';
import type { Autoscaler } from '../../domain/autoscaler/autoscaler.ts';
import type { ClusterId, Scope } from '../../domain/model/cluster.ts';
import type { Finding, Outcome } from '../../domain/model/outcome.ts';
import type { Alert } from '../../domain/notifications/alert.ts';
import type { Channel, ClusterRecord } from '../../domain/notifications/cluster-record.ts';
import type { Canary, Log, Ports, Versioned } from '../reconcile/ports.ts';

/** A FIFO queue has no priorities, so sweeps have their own queue and never delay an upgrade. */
export type QueueName = 'urgent' | 'sweep';

export interface QueueMessage {
  id: string;
  body: string;
  queueName: QueueName;
  receiptHandle: string;
  sentAt: number;
  receiveCount: number;
}

export interface Queues {
  /** A job that is sent twice with one `idempotencyKey` is queued once. */
  sendJobs: (queueName: QueueName, jobs: Job[], idempotencyKey: string) => Promise<void>;
  sendDigestJob: (idempotencyKey: string) => Promise<void>;
  changeVisibility: (message: QueueMessage, timeoutSeconds: number) => Promise<void>;
  getQueueName: (queueArn: string) => QueueName;
}

type MetricName = 'Outcomes' | 'NeedsAttention' | 'SweepsStarted';

export interface TriggerPorts {
  config: Config;
  /** With `organization`, it calls AWS. */
  listScopes: () => Promise<Scope[]>;
  /** Makes no call. With `organization` it accepts any account, and IAM limits which roles can be assumed. */
  mayManage: (scope: Scope) => boolean;
  queues: Queues;
  log: Log;
  addMetric: (name: MetricName, value: number, dimensions?: Record<string, string>) => void;
}

export interface RecordStore {
  getRecord: (cluster: ClusterId) => Promise<Versioned<ClusterRecord>>;
  /** False if the stored revision is no longer `expectedRevision`. Otherwise the revision increases by one. */
  putRecord: (cluster: ClusterId, record: ClusterRecord, expectedRevision: number) => Promise<boolean>;
  /** The names of the clusters that have a record in `scope`. */
  listRecordNames: (scope: Scope) => Promise<string[]>;
  listImageKeys: () => Promise<string[]>;
  deleteRecord: (cluster: ClusterId) => Promise<void>;
}

export interface Notifier extends Channel {
  publish: (outcome: Outcome, isRecovery?: boolean) => Promise<void>;
}

/** A channel that operators read. */
export interface AlertChannel {
  id: string;
  sendAlert: (alert: Alert) => Promise<void>;
}

/** Each cluster's latest outcome that a channel has not received yet. */
export interface DigestStore {
  putEntry: (channel: string, outcome: Outcome) => Promise<void>;
  listEntries: (channel: string) => Promise<{ outcome: Outcome; deleteIfUnchanged: () => Promise<void> }[]>;
  deleteEntry: (channel: string, clusterArn: string) => Promise<void>;
}

export interface WorkerPorts extends TriggerPorts, Ports {
  records: RecordStore;
  canary: Canary;
  notifiers: Notifier[];
  alertChannels: AlertChannel[];
  digests: DigestStore;
  auditCluster: (cluster: ClusterId, autoscaler: Autoscaler, deadlineAt: number) => Promise<Finding[]>;
}
