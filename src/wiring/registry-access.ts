import type { RegistryAccess } from '../adapters/registry/access.ts';
import { listConfiguredRegistries } from '../config/fleet.ts';
import type { Config } from '../config/schema.ts';
import { readCertificates } from './certificates.ts';
import { environment } from './environment.ts';

const findRegistry = ({ registries }: Config, host: string) => registries?.find((registry) => registry.host === host);

const createAccess = (config: Config, getLogin: RegistryAccess['getLogin']): RegistryAccess => ({
  configuredRegistries: listConfiguredRegistries(config),
  getLogin,
  getCertificateAuthority(host) {
    const caFile = findRegistry(config, host)?.caFile;
    return caFile && readCertificates(caFile, 'caFile');
  },
});

/** With the logins of `docker login`. */
export const createCallerRegistryAccess = (config: Config): RegistryAccess =>
  createAccess(config, async (host) => {
    const { readDockerLogin } = await import('../adapters/registry/logins.ts');
    return readDockerLogin(environment.getDockerConfigDirectory(), host);
  });

/** With the logins that `registries` names in Secrets Manager. */
export const createServiceRegistryAccess = (
  config: Config,
  readSecret: (arn: string) => Promise<string>,
): RegistryAccess =>
  createAccess(config, async (host) => {
    const arn = findRegistry(config, host)?.secretArn;
    if (!arn) return undefined;
    const { parseSecretLogin } = await import('../adapters/registry/logins.ts');
    return parseSecretLogin(await readSecret(arn), host, arn);
  });
