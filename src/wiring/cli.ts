import type { AwsCredentialIdentityProvider } from '@smithy/types';
import { createIdentity, type Identity } from '../adapters/aws/identity.ts';
import { type AwsProfile, readAwsProfile } from '../adapters/aws/profile.ts';
import { trustCertificates } from '../adapters/http/network.ts';
import type { Config } from '../config/schema.ts';
import { PRODUCT } from '../domain/model/settings.ts';
import { ExternalError, InputError } from '../util/errors.ts';
import { readCertificates } from './certificates.ts';
import { environment } from './environment.ts';
import { loadOnFirstCall } from './lazy.ts';
import { promptForMfaCode } from './mfa.ts';

/** The user of the CLI, with the credentials and the region that the AWS CLI would use. */
export interface Caller {
  region: string;
  identity: Identity;
}

const createProfileCredentials = (
  region: string,
  profile: string | undefined,
  { hasCredentials }: AwsProfile,
): AwsCredentialIdentityProvider =>
  loadOnFirstCall(async () => {
    const { createCredentialProvider } = await import('../adapters/aws/caller-credentials.ts');
    return createCredentialProvider({ region, profile, hasCredentials, promptForMfaCode });
  });

function trustProfileCertificates({ caBundle }: AwsProfile): void {
  if (caBundle && !environment.getCaBundleFile()) trustCertificates(readCertificates(caBundle, 'ca_bundle'));
}

export async function resolveCaller(config: Config, { assumesRole }: { assumesRole: boolean }): Promise<Caller> {
  const profileName = environment.getAwsProfile();
  const profile = await readAwsProfile(profileName);
  // The SDK reads the profile's other settings too, such as `endpoint_url`.
  environment.setAwsProfile(profileName);
  trustProfileCertificates(profile);

  const [firstProfileName] = Object.values(config.profiles ?? {});
  const region =
    environment.getAwsRegion() ||
    profile.region ||
    config.regions?.[0] ||
    (await readAwsProfile(firstProfileName)).region;
  if (!region)
    throw new InputError('No AWS region is set. Set AWS_REGION, pass --region, or set `regions` in the configuration.');

  const hasRole = assumesRole && (config.accounts || config.organization || config.roleName);
  const keys = environment.getAwsKeys();
  const credentials = keys ? async () => keys : createProfileCredentials(region, profileName, profile);
  const identity = createIdentity(region, hasRole ? (config.roleName ?? PRODUCT) : undefined, credentials);
  const profileIdentities = new Map(
    Object.entries(config.profiles ?? {}).map(([account, name]) => [account, openProfile(region, account, name)]),
  );
  return {
    region,
    identity: {
      ...identity,
      getClientOptions(account) {
        const options = identity.getClientOptions(account);
        return { ...options, credentials: profileIdentities.get(account ?? '') ?? options.credentials };
      },
    },
  };
}

/** A failure is an external error, so that it fails only the clusters of `account`. */
function openProfile(region: string, account: string, name: string): AwsCredentialIdentityProvider {
  const getCredentials = loadOnFirstCall(async () => {
    const profile = { ...(await readAwsProfile(name)), hasCredentials: true };
    trustProfileCertificates(profile);
    const identity = createIdentity(region, undefined, createProfileCredentials(region, name, profile));
    const actualAccount = await identity.getCallerAccount();
    if (actualAccount !== account)
      throw new InputError(
        `The AWS profile ${name} is for the account ${actualAccount}, but \`profiles\` gives it for ${account}.`,
      );
    return identity.getClientOptions().credentials;
  });
  return () =>
    getCredentials().catch((error: unknown) =>
      Promise.reject(error instanceof InputError ? new ExternalError('access-denied', error.message) : error),
    );
}

export const createNotDeployedError = (region: string): InputError =>
  new InputError(
    `The service is not deployed in this account in ${region}. Set AWS_PROFILE and AWS_REGION to where it is, or use \`plan\` and \`sync\`, which need none.`,
  );
