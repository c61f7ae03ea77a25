// Defines the commands and options. Each command is imported on demand, so that it loads only its own dependencies.
import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { escapeControlCharacters } from '../util/text.ts';

export const program = new Command(manifest.name)
  .description(`${manifest.description}.`)
  .version(manifest.version)
  .showHelpAfterError('Add --help for usage and examples.')
  .configureOutput({ outputError: (text, write) => write(escapeControlCharacters(text)) })
  .configureHelp({
    helpWidth: 100,
    subcommandTerm: (command) => `${command.name()} ${command.usage().replace('[options]', '').trim()}`,
  })
  .addHelpText(
    'after',
    `
Start with a read-only command, which uses your current AWS credentials:
  ${manifest.name} plan
  ${manifest.name} plan prod --kubernetes-version 1.35

Exit codes: 1 if an operation failed, else 2 if a change is required, else 0.`,
  );

/** In `examples`, `$` is replaced by the program name. */
function defineCommand(usage: string, summary: string, examples: string[]): Command {
  const lines = examples.map((example) => `  ${example.replace('$', manifest.name)}`);
  return program
    .command(usage)
    .description(summary)
    .option('--config <file>', `the configuration file (default: ${manifest.name}.yaml, if it exists)`)
    .option('--profile <name>', 'the AWS profile')
    .option('--region <region>', 'the AWS region, and the only one that is searched for clusters')
    .option('--verbose', 'write the JSON log to standard error')
    .addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
}

const defineClusterCommand: typeof defineCommand = (...definition) =>
  defineCommand(...definition)
    .option('--kubeconfig <file>', 'reach the one named cluster through this kubeconfig')
    .option('--context <name>', "reach the one named cluster through this kubeconfig's context");

const createFailOnOption = (): Option =>
  new Option('--fail-on <status>', 'with blocked, drift alone exits with 0').choices(['drifted', 'blocked']);

const createLazyAction =
  <Arguments extends unknown[]>(loadCommand: () => Promise<(...args: Arguments) => Promise<number>>) =>
  async (...args: Arguments): Promise<void> => {
    const runCommand = await loadCommand();
    // Last, because Node's built-in modules load more slowly under other V8 flags.
    (await import('../wiring/memory.ts')).limitHeapGrowth();
    process.exitCode = await runCommand(...args);
  };

const JSON_OPTION = ['--json', 'print only JSON on standard output'] as const;
const VERSION_OPTION = ['--kubernetes-version <version>', 'such as 1.35, v1.35 or v1.35.2-eks-3025e55'] as const;
const REGISTRY_OPTION = ['--registry <url>', 'use <url>/autoscaling/cluster-autoscaler'] as const;
const TAG_OPTION = ['--tag <tag>', 'use this tag, and skip tag discovery'] as const;
const FORCE_OPTION = ['--force', 'retry a quarantined image on the named clusters'] as const;
const YES_OPTION = ['-y, --yes', 'skip the confirmation prompt'] as const;

defineClusterCommand('plan [clusters...]', 'Show what would change, without changing it', [
  '$ plan',
  "$ plan prod 'qa-*'",
  '$ plan prod --kubernetes-version 1.35',
])
  .option(...JSON_OPTION)
  .option(VERSION_OPTION[0], 'evaluate the clusters as if they ran this version')
  .addOption(createFailOnOption())
  .action(createLazyAction(async () => (await import('./commands/plan.ts')).runPlanCommand));

defineClusterCommand('sync [clusters...]', 'Update the autoscaler and verify the rollout', [
  '$ sync prod',
  '$ sync --all --yes',
])
  .option(...JSON_OPTION)
  .option('--all', 'every cluster: a canary first, then by slow start')
  .option(...YES_OPTION)
  .option(...FORCE_OPTION)
  .option('--ignore-window', 'patch the image outside the maintenance windows too')
  .action(createLazyAction(async () => (await import('./commands/sync.ts')).runSyncCommand));

defineClusterCommand('verify <clusters...>', 'Wait until the running autoscaler is verified or unhealthy', [
  '$ verify prod',
  "$ verify 'qa-*' --json",
])
  .option(...JSON_OPTION)
  .action(createLazyAction(async () => (await import('./commands/verify.ts')).runVerifyCommand));

defineCommand('check <files...>', 'Check a Git source without a cluster; - is standard input', [
  '$ check clusters/prod --kubernetes-version 1.35',
  'helm template ca ./chart | $ check - --kubernetes-version 1.35',
])
  .option(...JSON_OPTION)
  .requiredOption(...VERSION_OPTION)
  .option(...REGISTRY_OPTION)
  .option(...TAG_OPTION)
  .addOption(createFailOnOption())
  .option('--namespace <name>', 'for objects without one (default: from the role bindings)')
  .action(createLazyAction(async () => (await import('./commands/check.ts')).runCheckCommand));

defineCommand('bump <path>', 'Edit the Git source that declares the autoscaler', [
  '$ bump clusters/prod --kubernetes-version 1.35',
  '$ bump clusters/prod --cluster prod --write',
])
  .option(...JSON_OPTION)
  .option(...VERSION_OPTION)
  .addOption(
    new Option('--cluster <cluster>', "use this cluster's version and settings").conflicts('kubernetesVersion'),
  )
  .option('--write', 'edit the files')
  .addOption(
    new Option('--format <format>', "print the diff, or a pull request's body")
      .choices(['diff', 'markdown'])
      .conflicts('json'),
  )
  .option(...REGISTRY_OPTION)
  .option(...TAG_OPTION)
  .action(createLazyAction(async () => (await import('./commands/bump.ts')).runBumpCommand));

defineCommand('resolve', 'Print the image for a Kubernetes version', [
  '$ resolve --kubernetes-version 1.35',
  '$ resolve --kubernetes-version 1.35 --registry mirror.example.com/k8s',
])
  .option(...JSON_OPTION)
  .requiredOption(...VERSION_OPTION)
  .option(...REGISTRY_OPTION)
  .option(...TAG_OPTION)
  .action(createLazyAction(async () => (await import('./commands/resolve.ts')).runResolveCommand));

defineClusterCommand('audit [clusters...]', 'Find misconfigurations that silently stop scaling', [
  '$ audit prod',
  '$ audit --all --json',
])
  .option('--all', 'every cluster')
  .option(...JSON_OPTION)
  .action(createLazyAction(async () => (await import('./commands/audit.ts')).runAuditCommand));

defineClusterCommand('drill <cluster>', 'Test a scale-up and a scale-down with a real node', [
  '$ drill prod',
  '$ drill prod --node-group general --priorities --yes',
])
  .option(...JSON_OPTION)
  .option(...YES_OPTION)
  .option('--priorities', 'also test the handling of expendable pods')
  .option('--node-group <name>', 'a managed node group (default: the only one that has nodes)')
  .addOption(new Option('--node-label <key=value>', 'a self-managed group, by a label').conflicts('nodeGroup'))
  .option('--image <image>', "the image of the drill's pods", 'registry.k8s.io/pause:3.10')
  .option('--max-nodes <count>', 'abort if more nodes are added (default: the expected count plus 1)')
  .option('--max-minutes <minutes>', "abort after this timeout (default: from the autoscaler's flags)")
  .action(createLazyAction(async () => (await import('./commands/drill.ts')).runDrillCommand));

defineClusterCommand('onboard [clusters...]', 'Print the manifests that enrol a cluster', [
  '$ onboard prod',
  '$ onboard prod | kubectl --context prod apply -f -',
  '$ onboard --all --format terraform --output-directory enrolment',
])
  .option('--all', 'every cluster that your credentials or `profiles` reach')
  .addOption(
    new Option('--format <format>', 'manifests, or Terraform with the access entry').choices(['yaml', 'terraform']),
  )
  .option('--output-directory <directory>', 'write one file for each cluster')
  .option('--read-only', 'grant read permissions only, for `mode: report`')
  .option('--audit', 'also let the role list nodes and pods, as `audit: true` does')
  .action(createLazyAction(async () => (await import('./commands/onboard.ts')).runOnboardCommand));

defineCommand('status [clusters...]', "Show the deployed service's last outcomes", [
  '$ status',
  "$ status 'prod-*' --json",
])
  .option(...JSON_OPTION)
  .action(createLazyAction(async () => (await import('./commands/status.ts')).runStatusCommand));

defineCommand('backfill [clusters...]', 'Make the deployed service reconcile clusters now', [
  '$ backfill prod',
  '$ backfill --all --dry-run',
])
  .option(...JSON_OPTION)
  .option('--all', 'every configured cluster')
  .option('--dry-run', 'wait for the outcomes, and change nothing')
  .option(...FORCE_OPTION)
  .action(createLazyAction(async () => (await import('./commands/backfill.ts')).runBackfillCommand));
