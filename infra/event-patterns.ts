import { API_CALL, API_CALLS, NATIVE_EVENTS } from '../src/app/service/eks-event-types.ts';

export const apiCallPattern = {
  source: ['aws.eks'],
  'detail-type': [API_CALL],
  // CloudTrail also delivers denied and failed calls.
  detail: { eventName: [...API_CALLS.keys()], errorCode: [{ exists: false }] },
};

// AWS does not document the `detail` field of these events, so the pattern does not filter on it.
export const nativeEventPattern = {
  source: ['aws.eks'],
  'detail-type': [...NATIVE_EVENTS.keys()],
};
