import { type ClusterId, formatArn } from '../../domain/model/cluster.ts';
import { catchExternalError, ExternalError } from '../../util/errors.ts';
import type { Ports } from './ports.ts';

/** Runs a call whose failure must not stop the reconciliation. An external error is logged, and gives undefined. */
export async function runBestEffort<Result>(
  { ports, cluster }: { ports: Pick<Ports, 'log'>; cluster: ClusterId },
  description: string,
  call: () => Promise<Result>,
): Promise<Result | undefined> {
  const result = await catchExternalError(call);
  if (!(result instanceof ExternalError)) return result;
  ports.log('warning', 'step_skipped', {
    cluster: formatArn(cluster),
    message: `Could not ${description}. ${result.message}`,
  });
  return undefined;
}
