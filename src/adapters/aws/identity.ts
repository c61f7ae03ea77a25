import { AssumeRoleCommand, GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import type { AwsCredentialIdentity, AwsCredentialIdentityProvider } from '@smithy/types';
import { formatRoleArn } from '../../domain/model/cluster.ts';
import { isOptInRegion } from '../../domain/model/regions.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { ExternalError } from '../../util/errors.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { createAsyncCache } from '../http/cache.ts';
import { callAws, type ClientOptions, getBaseOptions, hasErrorName } from './client.ts';

// A chained session lasts an hour at most, and an EKS token expires with the credentials that signed it.
const SESSION_TTL_MS = 40 * MINUTE_MS;
// Every account has this region, and its sessions are valid in every other.
const FALLBACK_STS_REGION = 'us-east-1';
/** Two timeouts end within 15 seconds. */
export const STS_MAX_ATTEMPTS = 2;

export interface Identity {
  getCallerAccount: () => Promise<string>;
  /** Returns the credentials of the role in `account` if a role is configured, and otherwise the caller's. */
  getClientOptions: (account?: string) => Required<ClientOptions>;
}

export function createIdentity(
  region: string,
  roleName?: string,
  callerCredentials?: AwsCredentialIdentityProvider,
): Identity {
  const createClient = (stsRegion: string): STSClient =>
    new STSClient({
      ...getBaseOptions(),
      region: stsRegion,
      credentials: callerCredentials,
      maxAttempts: STS_MAX_ATTEMPTS,
    });
  const sts = createClient(region);
  const getSession = createAsyncCache<AwsCredentialIdentity>(() => SESSION_TTL_MS);

  async function assumeRole(RoleArn: string): Promise<AwsCredentialIdentity> {
    const command = new AssumeRoleCommand({ RoleArn, RoleSessionName: PRODUCT, DurationSeconds: 3600 });
    const { Credentials } = await callAws(`sts:AssumeRole on the role ${RoleArn}`, () =>
      sts
        .send(command)
        .catch((error: unknown) => {
          // The role's account must have enabled the region of the endpoint.
          const mayBeDisabled =
            hasErrorName(error, 'RegionDisabledException') ||
            (isOptInRegion(region) && hasErrorName(error, 'AccessDenied'));
          if (!mayBeDisabled || region === FALLBACK_STS_REGION) throw error;
          return createClient(FALLBACK_STS_REGION).send(command);
        })
        .catch((error: unknown) => {
          if (!hasErrorName(error, 'AccessDenied')) throw error;
          const hint = 'Check that the role exists and trusts the caller. The CLI can use `profiles` instead.';
          throw new ExternalError(
            'access-denied',
            `AWS denied sts:AssumeRole on the role ${RoleArn} (AccessDenied). ${hint}`,
          );
        }),
    );
    const { AccessKeyId, SecretAccessKey, SessionToken } = Credentials ?? {};
    if (!AccessKeyId || !SecretAccessKey)
      throw new ExternalError('api-error', `STS returned no credentials for ${RoleArn}.`);
    return {
      accessKeyId: AccessKeyId,
      secretAccessKey: SecretAccessKey,
      sessionToken: SessionToken,
      expiration: Credentials?.Expiration,
    };
  }

  return {
    async getCallerAccount() {
      const { Account = '' } = await callAws('sts:GetCallerIdentity', () => sts.send(new GetCallerIdentityCommand()));
      return Account;
    },
    getClientOptions(account) {
      const roleArn = roleName && account && formatRoleArn({ account, region }, roleName);
      const credentials = roleArn
        ? () => getSession(roleArn, () => assumeRole(roleArn))
        : () => sts.config.credentials();
      return { ...getBaseOptions(), credentials };
    },
  };
}
