import * as z from 'zod';
import { invokeFunction } from '../../adapters/aws/functions.ts';
import type { BackfillPayload, BackfillResult } from '../../app/service/backfill.ts';
import { outcomeSchema } from '../../codecs/outcome.ts';
import { getExitCode } from '../../domain/model/outcome.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { formatCount } from '../../util/text.ts';
import { resolveCaller, createNotDeployedError } from '../../wiring/cli.ts';
import { validateSelection, type CommonOptions, loadCliConfig } from '../options.ts';
import { startProgress } from '../progress.ts';
import { formatOutcomes } from '../report.ts';
import { printLines, printJson } from '../terminal.ts';

interface BackfillOptions extends CommonOptions {
  all?: boolean;
  dryRun?: boolean;
  force?: boolean;
}

const resultSchema = z.object({ queued: z.array(z.string()), outcomes: z.array(outcomeSchema) });

export async function runBackfillCommand(clusters: string[], options: BackfillOptions): Promise<number> {
  const { all, dryRun, force } = options;
  validateSelection(clusters, options);
  const result = await invokeBackfill({ ...(all ? { all } : { clusters }), dryRun, force }, options);
  const { queued, outcomes } = result;

  if (options.json) printJson(result);
  else if (queued.length === 0) printLines(formatOutcomes(outcomes));
  else {
    const summary = `Queued ${formatCount(queued.length, 'job')}${all ? ', each for every cluster of an account and region' : ''}. \`${PRODUCT} status\` shows the outcomes.`;
    printLines([...(outcomes.length > 0 ? [...formatOutcomes(outcomes), ''] : []), ...queued, '', summary]);
  }
  return getExitCode(outcomes);
}

async function invokeBackfill(payload: BackfillPayload, options: BackfillOptions): Promise<BackfillResult> {
  using progress = startProgress(options);
  progress.updateSpinner('Waiting for the service');
  const { region, identity } = await resolveCaller(loadCliConfig(options), { assumesRole: false });
  const result = await invokeFunction(
    { ...identity.getClientOptions(), region },
    `${PRODUCT}-backfill`,
    payload,
    resultSchema,
  );
  if (!result) throw createNotDeployedError(region);
  return result;
}
