// An image's record in the table, format version 1. Fields may be added if they are optional; none may be renamed.
import * as z from 'zod';
import { type CanaryResult, type CanaryState, listFailures } from '../domain/rollout/canary.ts';

const slotSchema = z.object({ cluster: z.string(), until: z.number() });

const recordSchema = z.object({
  version: z.literal(1),
  digest: z.string().optional(),
  proved: z.boolean(),
  baked: z.array(z.string()).default([]),
  partialProofs: z.array(z.string()),
  /** The clusters of the latest results, oldest first. One that `failures` lacks has passed. */
  recent: z.array(z.string()).optional(),
  failures: z.array(z.object({ cluster: z.string(), message: z.string(), hadStatus: z.boolean() })),
  quarantinedAt: z.number().optional(),
  wasProved: z.boolean().optional(),
  admitted: z.array(z.string()),
  /** The first slot. */
  turn: slotSchema.optional(),
  otherSlots: z.array(slotSchema).default([]),
  freeSince: z.number(),
});
type WireRecord = z.output<typeof recordSchema>;

/** In a record without `recent`, two failures that no partial verification refutes are a quarantine. */
function inferQuarantine({ proved, failures, partialProofs, turn, freeSince }: WireRecord): number | undefined {
  const failureCount = failures.filter(({ hadStatus }) => hadStatus || partialProofs.length === 0).length;
  // A slot during a quarantine belongs to a forced rollout, whose verification must lift it.
  return proved || failureCount < 2 ? undefined : turn ? 0 : freeSince;
}

function decodeResults({ recent, proved, failures }: WireRecord): CanaryResult[] {
  const clusterArns = recent ?? (proved ? [] : failures.map(({ cluster }) => cluster));
  return clusterArns.map((clusterArn) => {
    const failure = failures.find(({ cluster }) => cluster === clusterArn);
    return failure
      ? { kind: 'failed', clusterArn, message: failure.message, hadStatus: failure.hadStatus }
      : { kind: 'passed', clusterArn };
  });
}

/** Throws if `json` is not such a record. */
export function decodeCanaryState(json: string): CanaryState {
  const record = recordSchema.parse(JSON.parse(json));
  const slots = [...(record.turn ? [record.turn] : []), ...record.otherSlots];
  return {
    digest: record.digest,
    isSlowStartComplete: record.proved,
    bakedClusters: record.baked,
    partiallyVerifiedClusters: record.partialProofs,
    results: decodeResults(record),
    quarantinedAt: record.recent ? record.quarantinedAt : inferQuarantine(record),
    wasSlowStartComplete: record.wasProved,
    admittedClusters: record.admitted,
    slots: slots.map(({ cluster, until }) => ({ clusterArn: cluster, expiresAt: until })),
    idleSince: record.freeSince,
  };
}

export function encodeCanaryState(state: CanaryState): string {
  const [turn, ...otherSlots] = state.slots.map(({ clusterArn, expiresAt }) => ({
    cluster: clusterArn,
    until: expiresAt,
  }));
  const record: WireRecord = {
    version: 1,
    digest: state.digest,
    proved: state.isSlowStartComplete,
    baked: state.bakedClusters,
    partialProofs: state.partiallyVerifiedClusters,
    recent: state.results.map(({ clusterArn }) => clusterArn),
    failures: listFailures(state).map(({ clusterArn, message, hadStatus }) => ({
      cluster: clusterArn,
      message,
      hadStatus,
    })),
    quarantinedAt: state.quarantinedAt,
    wasProved: state.wasSlowStartComplete,
    admitted: state.admittedClusters,
    turn,
    otherSlots,
    freeSince: state.idleSince,
  };
  return JSON.stringify(record);
}
