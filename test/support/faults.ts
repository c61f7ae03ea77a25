// The faults that the crash tests inject into one call.
import { expect } from 'vitest';
import { buildAwsError, buildQueryError } from '../../sandbox/aws/responses.ts';
import { NO_RESPONSE, RESET_CONNECTION } from '../../sandbox/traffic.ts';
import { isImagePatch } from './rollouts.ts';

const buildErrorResponse = ({ service }, status, type) =>
  (['sts', 'sns'].includes(service) ? buildQueryError : buildAwsError)(status, type);

const buildConflictResponse = (call) =>
  call.request.body.includes('ConditionExpression')
    ? buildErrorResponse(call, 400, 'ConditionalCheckFailedException')
    : buildErrorResponse(call, 409, 'ConflictException');

async function killWorker(_, { lambda }) {
  await lambda.kill('worker');
  return NO_RESPONSE;
}

/** A second injection in one invocation is at the requeue that follows the timeout, which then gets no response. */
const timeOutWorker = (_, { lambda }) => (lambda.expireDeadline('worker') ? NO_RESPONSE : lambda.timeoutResponse);

export const TIMEOUT_ERROR =
  "InvocationTimeoutError: The invocation was aborted 5 seconds before the function's timeout.";

// A kill at a read leaves the same stored state as a kill at the next call that has a side effect.
const SIDE_EFFECT_PATTERN = /: \w+ (?:PATCH|POST (?:events|\/)|Put|Publish|Send|Change|Delete)(?!.* as a dry run)/;

/**
 * `inject` returns the response to a call. With `isApplied`, the server processes the call first. `callPattern` selects
 * the calls at which the fault is injected.
 */
export const FAULTS = {
  'a kill before the request': { inject: killWorker, callPattern: SIDE_EFFECT_PATTERN },
  'a kill after the request': { inject: killWorker, isApplied: true, callPattern: SIDE_EFFECT_PATTERN },
  'a function timeout before the request': { inject: timeOutWorker, callPattern: SIDE_EFFECT_PATTERN },
  'a function timeout after the request': { inject: timeOutWorker, isApplied: true, callPattern: SIDE_EFFECT_PATTERN },
  'a timeout': { inject: (_, { lambda }) => lambda.timeoutResponse },
  'a connection reset': { inject: () => RESET_CONNECTION },
  'HTTP 429': { inject: (call) => buildErrorResponse(call, 429, 'TooManyRequestsException') },
  'HTTP 503': { inject: (call) => buildErrorResponse(call, 503, 'ServiceUnavailable') },
  'a conflict': { inject: buildConflictResponse },
  'a lost response': { inject: () => RESET_CONNECTION, isApplied: true },
};

/** A timeout, a reset and HTTP 429 end a call as HTTP 503 does, which crash-update.test.ts checks for every kind of call. */
export const DISTINCT_FAULT_NAMES = [
  'a kill before the request',
  'a kill after the request',
  'a function timeout after the request',
  'HTTP 503',
  'a conflict',
  'a lost response',
];

const isWrite = ({ action, request }) =>
  /^(?:PATCH|POST \/|Put|Publish)/.test(action) && !request.url.searchParams.has('dryRun');

/**
 * Names each call by its job, its action and the number of writes that the job has made. Calls with the same name, such
 * as access reviews or repeated polls, run against the same state, so a fault is injected only at the first.
 */
function createCallNamer() {
  const writeCountsByJob = new Map();
  let jobName;
  const getWriteCount = () => writeCountsByJob.get(jobName) ?? 0;
  return {
    getCallName(call) {
      const { service, action, request } = call;
      const { body, url } = request;
      const isImageRecord = body.includes('"pk":{"S":"image"}');
      if (action === 'GetItem' && !isImageRecord) jobName = /"sk":\{"S":"(\w+)/.exec(body)[1];
      const detail =
        (isImageRecord && ' for the image record') ||
        (isImagePatch(call) && ' with an image') ||
        (url.searchParams.has('dryRun') && ' as a dry run') ||
        '';
      return `${jobName}: ${service} ${action}${detail} after ${getWriteCount()} writes`;
    },
    recordAppliedCall(call) {
      if (isWrite(call)) writeCountsByJob.set(jobName, getWriteCount() + 1);
    },
  };
}

/**
 * Injects `fault` at the call named `faultyCallName`, until the result is disposed. `onApplied` receives each call that a
 * server has processed.
 */
export function injectFault(sandbox, faultyCallName, fault, onApplied = (_call, _response) => {}) {
  const callNamer = createCallNamer();
  const callNames = new Set();
  let faultyInvocation;
  const removeInterceptor = sandbox.traffic.intercept(async (call, proceed) => {
    const callName = callNamer.getCallName(call);
    callNames.add(callName);
    // A fault that is not applied lasts for the whole invocation, so that the client's own retries do not hide it.
    const invocation = sandbox.lambda.getInvocationCount();
    const isFaulty =
      callName === faultyCallName &&
      (faultyInvocation === undefined || (faultyInvocation === invocation && !fault.isApplied));
    if (isFaulty) faultyInvocation = invocation;
    if (isFaulty && !fault.isApplied) return fault.inject(call, sandbox);
    const response = await proceed();
    callNamer.recordAppliedCall(call);
    onApplied(call, response);
    return isFaulty ? fault.inject(call, sandbox) : response;
  });
  return { callNames, wasInjected: () => faultyInvocation !== undefined, [Symbol.dispose]: removeInterceptor };
}

const MAX_BASELINE_COUNT = 8;

/**
 * Calls `runScenario` with no fault, and then once for each call that matches `callPattern`. It returns the injector's
 * `callNames` and `wasInjected`. Returns the names of the calls that got the fault.
 */
export async function runAtEveryCall(sandbox, fault, callPattern, runScenario) {
  const listFaultyCalls = (run) =>
    [...run.callNames].filter((callName) => callPattern.test(callName) && (fault.callPattern?.test(callName) ?? true));
  const baselines = [listFaultyCalls(await runScenario(undefined))];
  const callNames = [];
  const findUntestedCall = () => baselines.at(-1).find((callName) => !callNames.includes(callName));
  for (let callName = findUntestedCall(); callName; callName = findUntestedCall()) {
    const run = await runScenario(callName);
    // Real time adds to the sandbox's clock, so on a loaded CPU an extra record refresh can rename the later calls.
    // A run that never reaches the call has no fault, and becomes the baseline.
    if (run.wasInjected()) callNames.push(callName);
    else
      expect(baselines.push(listFaultyCalls(run)), `${callName} was not reached`).toBeLessThanOrEqual(
        MAX_BASELINE_COUNT,
      );
  }
  const expectedError =
    (fault.inject === killWorker && 'The function was killed.') || (fault.inject === timeOutWorker && TIMEOUT_ERROR);
  expect(sandbox.workerErrors).toEqual(expectedError ? callNames.map(() => expectedError) : []);
  return callNames;
}
