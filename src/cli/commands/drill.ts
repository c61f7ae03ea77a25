import { type DrillResult, runDrill } from '../../app/drill/drill.ts';
import type { Cluster } from '../../app/drill/ports.ts';
import { type DrillOptions, type DrillSpec, buildDrillSpec } from '../../app/drill/spec.ts';
import { createPatternSchema } from '../../config/values.ts';
import { NO_AUTOSCALER } from '../../domain/autoscaler/autoscaler.ts';
import { MANAGED_GROUP_LABEL } from '../../domain/autoscaler/discovery.ts';
import { formatArn } from '../../domain/model/cluster.ts';
import { InputError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { validateInput } from '../../util/validation.ts';
import { createDrillPorts } from '../../wiring/drill.ts';
import { openCluster } from '../cluster.ts';
import { printFindings } from '../findings.ts';
import type { CommonOptions } from '../options.ts';
import { startProgress } from '../progress.ts';
import { isInteractive, printStderr, promptForConfirmation, TERMINATION_SIGNALS, wrapText } from '../terminal.ts';

interface CommandOptions extends CommonOptions {
  yes?: boolean;
  priorities?: boolean;
  nodeGroup?: string;
  nodeLabel?: string;
  image: string;
  maxNodes?: string;
  maxMinutes?: string;
}

const INTERRUPTED_EXIT_CODE = 130;

export async function runDrillCommand(clusterName: string, options: CommandOptions): Promise<number> {
  const drillOptions = parseDrillOptions(options);
  using connection = await openCluster(clusterName, options, { assumesRole: false });
  const autoscaler = await connection.findAutoscaler();
  if (!autoscaler) throw new InputError(NO_AUTOSCALER.message);
  using cluster = createDrillPorts(connection.cluster, connection.identity, autoscaler);
  const spec = await buildDrillSpec(cluster, autoscaler, drillOptions);

  if (!options.yes || !options.verbose) printStderr(...formatSpec(formatArn(connection.cluster), spec), '');
  if (!options.yes) {
    if (!isInteractive()) throw new InputError('The drill was not started. Without a terminal, pass --yes.');
    if (!(await promptForConfirmation('Start the drill?'))) throw new InputError('The drill was not started.');
  }

  // The handlers remain installed after the first signal, because npx forwards a second SIGINT for one Ctrl-C.
  const abortController = new AbortController();
  const { signal } = abortController;
  for (const signalName of TERMINATION_SIGNALS) process.on(signalName, () => abortController.abort());
  // A write error from a closed terminal or pipe must not abort the cleanup.
  process.stderr.on('error', () => {});
  try {
    const result = await runDrillWithProgress(cluster, spec, signal, options);
    const exitCode = printFindings(result.findings, options, formatSummary(result));
    return signal.aborted ? INTERRUPTED_EXIT_CODE : exitCode;
  } catch (error) {
    if (!signal.aborted) throw error;
    return INTERRUPTED_EXIT_CODE;
  }
}

async function runDrillWithProgress(
  cluster: Cluster,
  spec: DrillSpec,
  signal: AbortSignal,
  options: CommandOptions,
): Promise<DrillResult> {
  using progress = startProgress(options);
  return await runDrill(cluster, spec, { signal, reportProgress: progress.reportStage });
}

const groupNameSchema = createPatternSchema(/^\w[\w.-]*$/, "a node group's name").transform((value) => ({
  key: MANAGED_GROUP_LABEL,
  value,
}));
const labelSchema = createPatternSchema(/^\w[\w./-]*=\w[\w.-]*$/, 'key=value').transform((pair) => {
  const [key = '', value = ''] = pair.split('=');
  return { key, value };
});
const imageSchema = createPatternSchema(/^\S+$/, 'an image');
const nodeCountSchema = createPatternSchema(/^[1-9]\d{0,2}$/, 'an integer from 1 to 999').transform(Number);
const minutesSchema = createPatternSchema(/^(?=.*[1-9])\d{1,4}(?:\.\d+)?$/, 'a positive number below 10000').transform(
  Number,
);

const parseDrillOptions = (options: CommandOptions): DrillOptions => ({
  includesPrioritySteps: options.priorities,
  group:
    validateInput(groupNameSchema.optional(), options.nodeGroup, '--node-group') ??
    validateInput(labelSchema.optional(), options.nodeLabel, '--node-label'),
  image: validateInput(imageSchema, options.image, '--image'),
  maxNodes: validateInput(nodeCountSchema.optional(), options.maxNodes, '--max-nodes'),
  maxMinutes: validateInput(minutesSchema.optional(), options.maxMinutes, '--max-minutes'),
});

const formatSpec = (
  clusterArn: string,
  { group, groupSize, expectedNodeCount, image, maxNodes, maxMinutes }: DrillSpec,
): string[] => [
  ...wrapText(`The drill starts real nodes in ${clusterArn}, which AWS bills.`),
  `  group    ${group.key}=${group.value}, which has ${formatCount(groupSize, 'node')} now`,
  `  nodes    ${expectedNodeCount}${expectedNodeCount > 1 ? ', one at a time' : ''}, added and removed by the autoscaler`,
  `  creates  a namespace, priority classes, and pods of ${image}`,
  '  blocks   the scale-down of every existing node, with one guard pod on each',
  `  stops    after ${formatCount(maxMinutes, 'minute')}, or if the autoscaler adds more than ${formatCount(maxNodes, 'node')} for it`,
  ...wrapText(
    "The scheduler may place other pods on the drill's node. The autoscaler evicts them when it removes that node.",
  ),
];

const formatSummary = ({ passedStepCount, stepCount, isWorkspaceDeleted }: DrillResult): string =>
  `${passedStepCount} of ${stepCount} steps passed. ${isWorkspaceDeleted ? 'The drill has cleaned up.' : "The drill's namespace still exists, and must be deleted."}`;
