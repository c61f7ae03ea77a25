import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatManifests } from '../../app/enrolment/manifests.ts';
import { buildEnrolmentObjects } from '../../app/enrolment/objects.ts';
import { buildEnrolmentOverrides, buildAutoscalerReadRole } from '../../app/enrolment/overrides.ts';
import { DEFAULT_ENROLMENT } from '../../app/enrolment/rbac.ts';
import { formatRoleMapping } from '../../app/enrolment/role-mapping.ts';
import { formatEnrolmentTerraform } from '../../app/enrolment/terraform.ts';
import { mapClusters } from '../../app/reconcile/map-clusters.ts';
import { formatNamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import { formatKubectl } from '../../domain/autoscaler/fixes/syntax.ts';
import { type ClusterId, formatArn } from '../../domain/model/cluster.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { ExternalError, getErrorMessage, InputError } from '../../util/errors.ts';
import { formatCount, formatExcerpt } from '../../util/text.ts';
import { connectToCluster, openCluster, type OpenedCluster } from '../cluster.ts';
import { type CommonOptions, validateSelection } from '../options.ts';
import { openSession, type Session } from '../session.ts';
import { printLines, printStderr, wrapText } from '../terminal.ts';

interface OnboardOptions extends CommonOptions {
  all?: boolean;
  readOnly?: boolean;
  audit?: boolean;
  format?: 'yaml' | 'terraform';
  outputDirectory?: string;
}

const FIRST_MINOR_WITH_POLICIES = 30;
const NO_POLICY_WARNING =
  'Before Kubernetes 1.30 no admission policy can restrict the patch permission, so it is equivalent to cluster admin. Consider --read-only.';
const OWN_CREDENTIALS_HINT =
  '`onboard` uses your own credentials, so select the account of the cluster with --profile or `profiles`.';

export async function runOnboardCommand(selectors: string[], options: OnboardOptions): Promise<number> {
  validateSelection(selectors, options);
  if (options.outputDirectory !== undefined) return writeEnrolments(selectors, options, options.outputDirectory);
  const [selector] = selectors;
  if (selector === undefined || selectors.length > 1)
    throw new InputError('Each cluster has its own manifests, so several clusters need --output-directory.');

  using opened = await openCluster(selector, options, { assumesRole: false }).catch((error: unknown) => {
    throw error instanceof ExternalError && error.reason === 'cluster-not-found'
      ? new InputError(`${error.message} ${OWN_CREDENTIALS_HINT}`)
      : error;
  });
  const { lines, nextSteps } = await formatEnrolment(opened, options);
  printLines(lines);
  // kubectl discards the comments when stdout is piped into it.
  if (!process.stdout.isTTY && !options.verbose && nextSteps.length > 0) printStderr(...nextSteps);
  return 0;
}

async function writeEnrolments(selectors: string[], options: OnboardOptions, directory: string): Promise<number> {
  const session = await openSession(selectors, options, { assumesRole: false, requiresUniqueName: false });
  const errors = session.failures.map(({ cluster, message }) => `${cluster}: ${message}`);
  const clusters = session.clusters.filter((id) => !options.all || session.ports.getSettings(id).mode !== 'off');
  const files = await mapClusters(clusters, (id) =>
    writeEnrolment(session, id, options, directory).catch(
      (error: unknown) => void errors.push(`${formatArn(id)}: ${getErrorMessage(error)}`),
    ),
  );
  const writtenFiles = files.filter((file) => file !== undefined).toSorted();
  printLines([
    ...writtenFiles,
    `Wrote ${formatCount(writtenFiles.length, 'file')}. The comments in each give the remaining steps.`,
  ]);

  const { accounts = [], organization } = session.config;
  const searchedAccounts = [...new Set(session.scopes.map(({ account }) => account))];
  const isPartial = organization !== undefined || accounts.some((account) => !searchedAccounts.includes(account));
  if (isPartial || session.failures.some(({ reason }) => reason === 'cluster-not-found'))
    printStderr(...wrapText(`The search covered only ${searchedAccounts.join(', ')}. ${OWN_CREDENTIALS_HINT}`));
  if (errors.length > 0) printStderr(...errors.toSorted().map((error) => `error: ${error}`));
  return Number(errors.length > 0);
}

async function writeEnrolment(
  session: Session,
  id: ClusterId,
  options: OnboardOptions,
  directory: string,
): Promise<string> {
  using opened = await connectToCluster(session, id);
  const { lines } = await formatEnrolment(opened, options);
  const file = join(
    directory,
    id.account,
    id.region,
    id.name,
    `${PRODUCT}.${options.format === 'terraform' ? 'tf' : 'yaml'}`,
  );
  if (existsSync(file) && !readFileSync(file, 'utf8').startsWith('# Enrols '))
    throw new InputError(`${file} exists, and \`onboard\` did not write it.`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${lines.join('\n')}\n`);
  return file;
}

async function formatEnrolment(
  { cluster, settings, config, api, findAutoscaler }: OpenedCluster,
  options: OnboardOptions,
): Promise<{ lines: string[]; nextSteps: string[] }> {
  const { readOnly = false, audit = settings.audit, format } = options;
  const group = config.roleName ?? PRODUCT;
  const autoscaler = await findAutoscaler();
  const admissionPolicy = cluster.minor >= FIRST_MINOR_WITH_POLICIES;
  const objects = [
    ...(autoscaler && !readOnly ? buildAutoscalerReadRole(autoscaler) : []),
    ...buildEnrolmentObjects({
      ...DEFAULT_ENROLMENT,
      ...buildEnrolmentOverrides(autoscaler, settings),
      group,
      readOnly,
      audit,
      admissionPolicy,
    }),
  ];

  const isTerraform = format === 'terraform';
  const subject = autoscaler
    ? `the autoscaler ${formatExcerpt(formatNamespacedName(autoscaler))}`
    : 'an autoscaler with the default names, since none was found';
  const header = isTerraform
    ? wrapText(
        `Enrols ${cluster.name}, for ${subject}. Add this to a module whose aws and kubernetes providers reach ${formatArn(cluster)}.`,
      )
    : [
        ...wrapText(`Enrols ${cluster.name}, for ${subject}. Pipe this into:`),
        formatKubectl(formatExcerpt(api.kubeContext), 'apply', '--filename', '-'),
      ];
  const nextSteps = [
    ...(admissionPolicy || readOnly ? [] : wrapText(NO_POLICY_WARNING)),
    ...(isTerraform && cluster.hasAccessEntries ? [] : formatRoleMapping(cluster, group)),
  ];
  const content = isTerraform ? formatEnrolmentTerraform(cluster, group, objects) : formatManifests(objects);
  return {
    lines: [
      ...formatComments(header),
      content.trimEnd(),
      ...(nextSteps.length > 0 ? ['', ...formatComments(nextSteps)] : []),
    ],
    nextSteps,
  };
}

const formatComments = (lines: string[]): string[] => lines.map((line) => `# ${line}`);
