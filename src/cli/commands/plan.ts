import { planFleet } from '../fleet.ts';
import { type CommonOptions, parseVersionOption } from '../options.ts';
import { evaluateReadiness, isReady } from '../readiness.ts';
import { printOutcomes } from '../report.ts';
import { printLines } from '../terminal.ts';

export async function runPlanCommand(
  clusters: string[],
  options: CommonOptions & { kubernetesVersion?: string },
): Promise<number> {
  const assumedMinor =
    options.kubernetesVersion === undefined ? undefined : parseVersionOption(options.kubernetesVersion);
  const { outcomes, plans } = await planFleet(clusters, options, { requiresUniqueName: false, assumedMinor });
  if (assumedMinor === undefined) return printOutcomes(outcomes, options);

  const exitCode = printOutcomes(
    outcomes.map((outcome) => ({ ...outcome, ready: isReady(outcome, assumedMinor) })),
    options,
    {
      advice: {
        plan: 'After the upgrade, the service or `sync` opens the pull request, or patches the image in the next maintenance window, if any.',
        'gitops-managed':
          'Set `source` to get a pull request, or run `eks-autoscaler-sync bump` on the source after the upgrade.',
      },
    },
  );
  const unreviewedArns = plans
    .filter(({ result }) => result.outcome.status === 'drifted' && !result.pendingUpdate)
    .map(({ result }) => result.outcome.cluster);
  const { hasUnreadyCluster, summary } = evaluateReadiness(outcomes, assumedMinor, unreviewedArns);
  // Not wrapped, so that the last line of the output is the whole summary.
  if (!options.json) printLines([summary]);
  return exitCode || (hasUnreadyCluster ? 2 : 0);
}
