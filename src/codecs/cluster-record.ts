// A cluster's record in the table, format version 1. Fields may be added if they are optional; none may be renamed.
import * as z from 'zod';
import type { ClusterRecord } from '../domain/notifications/cluster-record.ts';
import { PROPOSAL_RESULT_KINDS } from '../domain/reconcile/proposal.ts';
import { type ActiveRollout, WAIT_CAUSES } from '../domain/reconcile/request.ts';
import { TRIGGERS } from '../domain/releases/image-policy.ts';
import type { RolloutState } from '../domain/rollout/state.ts';
import { findingSchema, outcomeSchema } from './outcome.ts';
import { decodeRolloutState, encodeRolloutState } from './rollout-state.ts';

const STORED_MERGE_WAIT = 'source';

const proposalRecordSchema = z.object({
  key: z.string(),
  pendingTag: z.string().optional(),
  isForced: z.boolean().optional(),
  checkedAt: z.number(),
  result: z.object({
    kind: z.enum(PROPOSAL_RESULT_KINDS),
    url: z.string().optional(),
    message: z.string().optional(),
    retryable: z.boolean().optional(),
  }),
});

const recordSchema = z.object({
  version: z.literal(1),
  outcome: outcomeSchema,
  since: z.number(),
  checkedAt: z.number(),
  staleAt: z.number(),
  location: z.object({ namespace: z.string(), name: z.string() }).optional(),
  searchedAt: z.number().optional(),
  waitingFor: z
    .enum([...WAIT_CAUSES, STORED_MERGE_WAIT])
    .optional()
    .catch(undefined),
  activeRollout: z.object({ desiredImage: z.string(), previousImage: z.string(), patchedAt: z.number() }).optional(),
  failingSince: z.number().optional(),
  lostSightAt: z.number().optional(),
  progressingSince: z.number().optional(),
  sweptAt: z.number().optional(),
  deferredTrigger: z.enum(TRIGGERS).optional().catch(undefined),
  deferredForcedTag: z.string().optional(),
  windowOpensAt: z.number().optional(),
  baseline: z.object({ image: z.string(), wasHealthy: z.boolean(), nodeGroupCount: z.number() }).optional(),
  // Both are in the format of the state annotation.
  passiveRollout: z.string().optional(),
  pausedRollout: z.string().optional(),
  logReadAt: z.number().optional(),
  lastFailure: z.object({ reason: z.string(), image: z.string() }).optional(),
  lastPatchedImage: z.string().optional(),
  canaryWaitSince: z.number().optional(),
  proposalRecord: proposalRecordSchema.optional().catch(undefined),
  sharedStateAt: z.number().optional(),
  audit: z.object({ at: z.number(), findings: z.array(findingSchema) }).optional(),
  announced: outcomeSchema
    .pick({ status: true, reason: true, image: true, desiredImage: true, kubernetesVersion: true })
    .extend({ completedAt: z.number().optional() })
    .optional(),
  unsent: z.array(z.object({ channel: z.string(), outcome: outcomeSchema, isRecovery: z.boolean().optional() })),
});
type WireRecord = z.output<typeof recordSchema>;

/** A record from before `activeRollout` existed shows a rollout in its outcome. */
function inferActiveRollout({
  outcome: { status, desiredImage, previousImage },
  since,
}: WireRecord): ActiveRollout | undefined {
  return status === 'waiting' && desiredImage && previousImage
    ? { desiredImage, previousImage, patchedAt: since }
    : undefined;
}

function decodeRollout(text?: string): RolloutState | undefined {
  const decoded = text === undefined ? undefined : decodeRolloutState(text);
  return decoded?.kind === 'decoded' ? decoded.rollout : undefined;
}

/** Throws if `json` is not such a record. */
export function decodeClusterRecord(json: string): ClusterRecord {
  const record = recordSchema.parse(JSON.parse(json));
  const { outcome, checkedAt, staleAt, audit, searchedAt, waitingFor, failingSince, progressingSince } = record;
  const { sweptAt, deferredTrigger, deferredForcedTag, windowOpensAt, baseline, proposalRecord } = record;
  const { logReadAt, lastFailure, lastPatchedImage, canaryWaitSince } = record;
  return {
    outcome,
    changedAt: record.since,
    checkedAt,
    staleAt,
    history: {
      deploymentRef: record.location,
      searchedAt,
      waitingFor: waitingFor === STORED_MERGE_WAIT ? 'merge' : waitingFor,
      activeRollout: record.activeRollout ?? (waitingFor ? undefined : inferActiveRollout(record)),
      failingSince,
      lastUnreachableAt: record.lostSightAt,
      progressingSince,
      sweptAt,
      deferredTrigger,
      deferredForcedTag,
      windowOpensAt,
      baseline,
      passiveRollout: decodeRollout(record.passiveRollout),
      pausedRollout: decodeRollout(record.pausedRollout),
      logReadAt,
      lastFailure,
      lastPatchedImage,
      canaryWaitSince,
      proposalRecord,
    },
    canaryReportedAt: record.sharedStateAt,
    audit: audit && { auditedAt: audit.at, findings: audit.findings },
    lastNotified: record.announced,
    outbox: record.unsent,
  };
}

export function encodeClusterRecord(record: ClusterRecord): string {
  const { outcome, checkedAt, staleAt, audit } = record;
  const { deploymentRef, lastUnreachableAt, passiveRollout, pausedRollout, ...history } = record.history;
  const wireRecord: WireRecord = {
    version: 1,
    outcome,
    since: record.changedAt,
    checkedAt,
    staleAt,
    ...history,
    waitingFor: history.waitingFor === 'merge' ? STORED_MERGE_WAIT : history.waitingFor,
    passiveRollout: passiveRollout && encodeRolloutState(passiveRollout),
    pausedRollout: pausedRollout && encodeRolloutState(pausedRollout),
    location: deploymentRef,
    lostSightAt: lastUnreachableAt,
    sharedStateAt: record.canaryReportedAt,
    audit: audit && { at: audit.auditedAt, findings: audit.findings },
    announced: record.lastNotified,
    unsent: record.outbox,
  };
  return JSON.stringify(wireRecord);
}
