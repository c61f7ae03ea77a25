// The configuration file of a deployment, and the files that are packaged with it.
import { relative, resolve } from 'node:path';
import { listConfiguredSources } from '../src/config/fleet.ts';
import { findGitHost } from '../src/config/git.ts';
import { CONFIG_FILE, loadConfig } from '../src/config/load.ts';
import { type Config, SERVICE_DEFAULTS } from '../src/config/schema.ts';
import { PRODUCT } from '../src/domain/model/settings.ts';
import { InputError } from '../src/util/errors.ts';
import { readCertificates } from '../src/wiring/certificates.ts';
import { environment } from '../src/wiring/environment.ts';

export type ServiceConfig = Config & typeof SERVICE_DEFAULTS & { roleName: string };

export function loadServiceConfig(): ServiceConfig {
  // Only the default file is packaged, and the stack must be generated from the file that the functions will read.
  const configFile = environment.getConfigFile();
  if (configFile !== undefined && resolve(configFile) !== resolve(CONFIG_FILE)) {
    throw new InputError(
      `EKS_AUTOSCALER_SYNC_CONFIG names ${configFile}, but only ${CONFIG_FILE} beside serverless.yml is deployed. ` +
        'Copy it there and unset the variable.',
    );
  }
  return { ...SERVICE_DEFAULTS, roleName: PRODUCT, ...loadConfig(configFile) };
}

// The worker's policy and the bus policy each list every account in 15 characters, and are limited to 10,240.
export const MAX_ACCOUNTS = 450;

/** Rejects a configuration that is valid for the CLI, but would fail during or after the deployment. */
export function assertDeployable(config: ServiceConfig, region: string): void {
  const { accounts, alertTopicArn, gitHosts } = config;
  const accountCount = new Set(accounts).size;
  if (accountCount > MAX_ACCOUNTS) {
    throw new InputError(
      `${CONFIG_FILE}: accounts: one deployment's policies hold ${MAX_ACCOUNTS} accounts, found ${accountCount}. ` +
        'Set `organization` instead, or divide them between deployments in different accounts.',
    );
  }
  if (alertTopicArn && alertTopicArn.split(':')[3] !== region) {
    throw new InputError(`${CONFIG_FILE}: alertTopicArn: alarms in ${region} can notify only a topic in ${region}.`);
  }
  for (const source of listConfiguredSources(config)) {
    const host = findGitHost(gitHosts, source)?.host;
    if (!host?.secretArn)
      throw new InputError(`${CONFIG_FILE}: gitHosts: the service needs a \`secretArn\` for ${host?.url}.`);
  }
}

/** The `caFile` of each registry, relative to the project. They are packaged with the configuration. */
export const listPackagedFiles = ({ registries = [] }: ServiceConfig): string[] =>
  registries.flatMap(({ caFile }) => {
    if (!caFile) return [];
    readCertificates(caFile, 'caFile');
    const path = relative('.', caFile);
    if (path.startsWith('..'))
      throw new InputError(`${CONFIG_FILE}: registries: copy ${caFile} into the project, so that it is deployed.`);
    return path;
  });
