// The preflight on a live cluster, from the access that the autoscaler's service account lacks.
import type { Autoscaler } from '../autoscaler/autoscaler.ts';
import type { Pod } from '../autoscaler/pod.ts';
import type { Finding } from '../model/outcome.ts';
import type { Version } from '../model/version.ts';
import { type AccessRequirement, createMissingApiFinding, listRequiredApis, type RequiredApi } from './access.ts';
import { checkCompatibility } from './preflight.ts';

export interface AccessReview {
  denied: AccessRequirement[];
  unservedApis?: RequiredApi[];
  /** A `not-checked` finding if the caller may not create access reviews. */
  findings: Finding[];
}

export interface LiveInstall {
  autoscaler: Autoscaler;
  cluster: { name: string; region: string };
  /** Set before an update. */
  runningVersion?: Version;
  pods: Pod[];
}

export const isStatusWrite = ({ rule, verb }: AccessRequirement): boolean =>
  rule.feature === 'status' && verb !== 'delete';

export const canWriteStatus = ({ denied }: AccessReview): boolean => !denied.some(isStatusWrite);

export function checkLiveCompatibility(
  { autoscaler, cluster: { name, region }, runningVersion, pods }: LiveInstall,
  version: Version,
  { denied, unservedApis = [], findings }: AccessReview,
): Finding[] {
  const runningApis = runningVersion ? listRequiredApis(autoscaler, runningVersion) : [];
  const live = { name, region, podEnvironments: pods.map(({ environment }) => environment) };
  return [
    ...checkCompatibility({ autoscaler, version, runningVersion, denied, live }),
    ...unservedApis.map((api) => createMissingApiFinding(api, version, runningApis.includes(api))),
    ...findings,
  ];
}
