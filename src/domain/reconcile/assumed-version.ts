// A plan for a version that the cluster does not run yet must not lead an operator to apply its image now.
import { isSourceChangeFinding } from '../autoscaler/owner.ts';
import type { Finding } from '../model/outcome.ts';
import { formatMinor, parseTagMinor } from '../model/version.ts';
import { checkKnownMinor } from '../preflight/preflight.ts';
import { type Observation, parseEffectiveImage } from './observation.ts';

export function adaptToAssumedVersion(observation: Observation, observed: Finding[]): Finding[] {
  const { minor, actualMinor } = observation.cluster;
  if (actualMinor === undefined) return observed;
  // Without a new image there was no preflight to say so.
  const unknownMinor = checkKnownMinor(minor).filter(
    ({ message }) => !observed.some((other) => other.message.startsWith(message)),
  );
  const findings = [...observed, ...unknownMinor];
  if (actualMinor >= minor) return findings;
  const deferChange = (finding: Finding): Finding => ({
    ...finding,
    message: `${finding.message} Do that only after the control plane runs ${formatMinor(minor)}.`,
    fix: undefined,
  });
  const { tag } = parseEffectiveImage(observation);
  const skew: Finding = {
    code: 'version-skew',
    severity: 'warning',
    message: `${tag} already runs, but the control plane is still on ${formatMinor(actualMinor)}. An autoscaler must not be newer than its cluster.`,
  };
  return [
    ...findings.map((finding) => (isSourceChangeFinding(finding) ? deferChange(finding) : finding)),
    ...((parseTagMinor(tag) ?? actualMinor) > actualMinor ? [skew] : []),
  ];
}
