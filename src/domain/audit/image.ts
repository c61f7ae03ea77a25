import { formatExcerpt, formatShellCommand } from '../../util/text.ts';
import { type Autoscaler, formatNamespacedName } from '../autoscaler/autoscaler.ts';
import { formatArn, type ClusterInfo } from '../model/cluster.ts';
import { parseImage } from '../model/image.ts';
import { createNotCheckedFinding, type Finding } from '../model/outcome.ts';
import { PRODUCT } from '../model/settings.ts';
import { parseTagMinor, formatMinor } from '../model/version.ts';
import { findCorrectedTag } from '../releases/image-policy.ts';

export function checkVersionSkew(cluster: ClusterInfo, autoscaler: Autoscaler): Finding[] {
  const { tag } = parseImage(autoscaler.image);
  const minor = parseTagMinor(tag);
  if (minor === undefined) {
    const message = `${formatExcerpt(autoscaler.image)} has no version in its tag, so it is checked as ${formatMinor(cluster.minor)}.`;
    return [createNotCheckedFinding(message, 'info')];
  }
  if (minor === cluster.minor) return [];
  const message = `${formatNamespacedName(autoscaler)} runs ${tag} on Kubernetes ${formatMinor(cluster.minor)}, so it simulates the scheduler of a different minor.`;
  return [
    { code: 'version-skew', severity: 'error', message, fix: formatShellCommand(PRODUCT, 'sync', formatArn(cluster)) },
  ];
}

export function checkImageTag(cluster: ClusterInfo, { image }: Autoscaler): Finding[] {
  const correctedTag = findCorrectedTag(parseImage(image));
  const message = `${formatExcerpt(image)} does not exist. The tag of that release is ${correctedTag}.`;
  const fix = formatShellCommand(PRODUCT, 'sync', formatArn(cluster));
  return correctedTag ? [{ code: 'mistyped-tag', severity: 'error', message, fix }] : [];
}
