import { UPSTREAM } from './sandbox.ts';

const STATE_ANNOTATION = 'eks-autoscaler-sync/state';
export const NEW_TAG = 'v1.34.5';
export const [OLD_IMAGE, NEW_IMAGE] = [`${UPSTREAM}:v1.33.4`, `${UPSTREAM}:${NEW_TAG}`];

/** A 1.34 cluster on OLD_IMAGE, on which NEW_IMAGE has `behaviour`. */
export const addOutdatedCluster = (sandbox, behaviour = 'works', { install, ...options } = {}) =>
  sandbox.addCluster({
    version: '1.34',
    autoscaler: { image: OLD_IMAGE, ...install },
    behaviours: { [NEW_TAG]: behaviour },
    ...options,
  });

export const isImagePatch = ({ action, request }) =>
  action === 'PATCH deployments' && !request.url.searchParams.has('dryRun') && request.body.includes('"containers"');

/** Omits a patch that conflicted with the Deployment controller, which the product repeats. */
export const listImagePatches = (sandbox) =>
  sandbox.traffic.calls.filter((call) => isImagePatch(call) && call.status !== 409);

/** Drain options that stop at the first image patch. */
export const stopAtPatch = (sandbox) => ({ until: () => listImagePatches(sandbox).length > 0 });

export function getSecondsUntilRollback(sandbox) {
  const [update, rollback] = listImagePatches(sandbox);
  return (rollback.at - update.at) / 1000;
}

export const getStoredState = async (cluster) =>
  JSON.parse((await cluster.getDeployment()).metadata.annotations[STATE_ANNOTATION]);

/** The API server of `cluster` returns `response` for `seconds` after its first image patch. */
export function injectOutageAfterPatch(
  sandbox,
  cluster,
  seconds,
  response = { status: 503, headers: { 'retry-after': '9' } },
) {
  let endsAt;
  sandbox.traffic.intercept(async (call, proceed) => {
    if (call.service !== 'kubernetes' || call.cluster !== cluster.arn) return proceed();
    if (Date.now() < endsAt) return response;
    const serverResponse = await proceed();
    if (isImagePatch(call)) endsAt ??= Date.now() + seconds * 1000;
    return serverResponse;
  });
}
