// The state annotation, format version 1. Fields may be added if they are optional; none may be renamed.
import * as z from 'zod';
import type { HealthFailureReason } from '../domain/model/reasons.ts';
import { PRODUCT } from '../domain/model/settings.ts';
import { removeFailures } from '../domain/rollout/evidence.ts';
import { type Analysis, type RolloutState, STATE_ANNOTATION } from '../domain/rollout/state.ts';
import { InputError } from '../util/errors.ts';
import { formatTimestamp } from '../util/time.ts';
import { validateJson } from '../util/validation.ts';
import { createCodeSchema } from './outcome.ts';

const VERSION = 1;
const MAX_LENGTH = 32 * 1024;

const timestampSchema = z.codec(z.iso.datetime(), z.number(), { decode: Date.parse, encode: formatTimestamp });
// Kubernetes does not validate a Deployment's image, so it can be an invalid reference such as `name:${TAG}`.
const imageSchema = z.string().regex(/^[^\p{C}\p{Zl}\p{Zp}]{1,600}$/u, 'expected an image');
const failureShape = { reason: createCodeSchema<HealthFailureReason>(), message: z.string(), at: timestampSchema };

const watchSchema = z.object({
  deadline: timestampSchema,
  restarts: z.number(),
  resumptions: z.number(),
  firstSign: z
    .object({ seenAt: timestampSchema, probedAt: timestampSchema.optional(), runId: z.string().optional() })
    .optional(),
  hasShownFailure: z.boolean().optional(),
});
type Watch = z.output<typeof watchSchema>;

// These go into printed fixes.
const nameSchema = z.string().regex(/^[\w:/.-]{0,121}$/);
const accessSchema = z.object({
  verb: nameSchema,
  group: nameSchema,
  resource: nameSchema,
  namespace: nameSchema.optional(),
});
const diagnosisSchema = z.object({
  failedCall: z.enum(['aws', 'api-server-outage', 'api-server-denial']).optional(),
  unknownFlag: nameSchema.optional(),
  deniedAccess: z.array(accessSchema).optional(),
  deniedAction: nameSchema.optional(),
});

const retrySchema = z.object({
  failedAttemptCount: z.number(),
  changeRetryCount: z.number(),
  followsCountedFailure: z.boolean(),
  isForced: z.boolean(),
});

const stateSchema = z.object({
  updatedAt: timestampSchema,
  phase: z.enum(['verifying', 'verified', 'rolling-back', 'rolled-back', 'failed', 'superseded']),
  image: imageSchema,
  requestedImage: imageSchema.optional(),
  previousImage: imageSchema,
  requestedPreviousImage: imageSchema.optional(),
  startedAt: timestampSchema,
  completedAt: timestampSchema.optional(),
  bakeEndsAt: timestampSchema.optional(),
  generation: z.number().optional(),
  minor: z.number(),
  isOverride: z.boolean(),
  imageKey: z.string(),
  flags: z.string(),
  containerHash: z.string().optional(),
  retry: retrySchema.optional(),
  lacksLog: z.boolean().optional(),
  isAdopted: z.boolean().optional(),
  wasPaused: z.boolean().optional(),
  expectsStatus: z.boolean(),
  before: z.object({
    working: z.boolean(),
    restorable: z.boolean(),
    ours: z.boolean(),
    nodeGroups: z.number(),
    loopFailing: z.boolean().optional(),
  }),
  watch: watchSchema.optional(),
  unhealthy: z.object({ ...failureShape, isExternal: z.boolean().optional() }).optional(),
  recovered: z.boolean().optional(),
  conclusion: z.string().optional(),
  failed: z.array(
    z.object({
      ...failureShape,
      image: imageSchema,
      wasOverride: z.boolean(),
      hold: z.enum(['quarantine', 'day', 'none']),
      retryAt: timestampSchema.optional(),
      attemptCount: z.number().optional(),
      changeRetryCount: z.number().optional(),
      containerHash: z.string().optional(),
      survivedMs: z.number().optional(),
      diagnosis: diagnosisSchema.optional(),
      isDenialConfirmed: z.boolean().optional(),
    }),
  ),
});
type WireState = z.output<typeof stateSchema>;

export type DecodedRollout = { kind: 'decoded'; rollout: RolloutState } | { kind: 'unreadable'; message: string };

/** An unreadable annotation can hold a quarantine or a rollback in progress, so it never counts as absent. */
export function decodeRolloutState(annotation: string): DecodedRollout {
  const subject = `The annotation ${STATE_ANNOTATION}`;
  const createUnreadable = (message: string): DecodedRollout => ({ kind: 'unreadable', message });
  if (annotation.length > MAX_LENGTH) return createUnreadable(`${subject} is longer than ${MAX_LENGTH} characters.`);
  try {
    const { version } = validateJson(
      z.object({ version: z.number().min(VERSION) }),
      annotation,
      `${subject} cannot be read`,
    );
    if (version > VERSION) return createUnreadable(`${subject} was written by a newer release of ${PRODUCT}.`);
    return {
      kind: 'decoded',
      rollout: convertFromWire(validateJson(stateSchema, annotation, `${subject} cannot be read`)),
    };
  } catch (error) {
    if (error instanceof InputError) return createUnreadable(`${error.message}.`);
    throw error;
  }
}

const decodeFailure = <Wire extends { at: number }>({
  at,
  ...rest
}: Wire): Omit<Wire, 'at'> & { failedAt: number } => ({ ...rest, failedAt: at });

const encodeFailure = <Failure extends { failedAt: number }>({
  failedAt,
  ...rest
}: Failure): Omit<Failure, 'failedAt'> & { at: number } => ({ ...rest, at: failedAt });

const decodeAnalysis = ({ deadline, restarts, resumptions, firstSign, ...common }: Watch): Analysis => ({
  ...common,
  earliestDeadlineAt: deadline,
  baselineRestartCount: restarts,
  extensionCount: resumptions,
  firstHealthyProbe: firstSign && {
    observedAt: firstSign.seenAt,
    probedAt: firstSign.probedAt,
    runId: firstSign.runId,
  },
});

const encodeAnalysis = ({
  earliestDeadlineAt,
  baselineRestartCount,
  extensionCount,
  firstHealthyProbe: probe,
  ...common
}: Analysis): Watch => ({
  ...common,
  deadline: earliestDeadlineAt,
  restarts: baselineRestartCount,
  resumptions: extensionCount,
  firstSign: probe && { seenAt: probe.observedAt, probedAt: probe.probedAt, runId: probe.runId },
});

function convertFromWire({ flags, before, watch, unhealthy, failed, ...common }: WireState): RolloutState {
  const failures = failed.map(decodeFailure);
  // Before `containerHash` existed, the verification lifted the failures of its tag, and not the bake.
  const isLifted = common.phase === 'verified' && common.containerHash === undefined;
  return {
    ...common,
    // Before `completedAt` existed, the write of the conclusion was always the last.
    completedAt:
      common.completedAt ?? (common.generation === undefined && common.conclusion ? common.updatedAt : undefined),
    flagsHash: flags,
    previous: {
      wasHealthy: before.working,
      wasRestorable: before.restorable,
      wasManaged: before.ours,
      nodeGroupCount: before.nodeGroups,
      wasLoopFailing: before.loopFailing,
    },
    analysis: watch && decodeAnalysis(watch),
    unhealthy: unhealthy && decodeFailure(unhealthy),
    failures: isLifted ? removeFailures(failures, common.requestedImage ?? common.image) : failures,
  };
}

export function encodeRolloutState({
  flagsHash,
  previous,
  analysis,
  unhealthy,
  failures,
  ...common
}: RolloutState): string {
  const wireState: WireState = {
    ...common,
    flags: flagsHash,
    before: {
      working: previous.wasHealthy,
      restorable: previous.wasRestorable,
      ours: previous.wasManaged,
      nodeGroups: previous.nodeGroupCount,
      loopFailing: previous.wasLoopFailing,
    },
    watch: analysis && encodeAnalysis(analysis),
    unhealthy: unhealthy && encodeFailure(unhealthy),
    failed: failures.map(encodeFailure),
  };
  return JSON.stringify({ version: VERSION, ...z.encode(stateSchema, wireState) });
}
