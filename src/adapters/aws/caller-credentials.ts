// The credentials of the CLI's user, with an error that says how to renew them.
import { fromIni } from '@aws-sdk/credential-provider-ini';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import type { AwsCredentialIdentityProvider } from '@smithy/types';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import { formatExcerpt, formatShellCommand } from '../../util/text.ts';
import { getBaseOptions } from './client.ts';
import { STS_MAX_ATTEMPTS } from './identity.ts';

export interface CredentialOptions {
  region: string;
  profile?: string;
  /** True if the profile names a source of credentials. No other source is then tried: it could be another account's. */
  hasCredentials: boolean;
  promptForMfaCode: (serial: string) => Promise<string>;
}

export function createCredentialProvider({
  region,
  profile,
  hasCredentials,
  promptForMfaCode,
}: CredentialOptions): AwsCredentialIdentityProvider {
  // A region in `clientConfig` would override the profile's `sso_region`.
  const clientConfig = { ...getBaseOptions(), maxAttempts: STS_MAX_ATTEMPTS };
  const options = { profile, clientConfig, parentClientConfig: { region }, mfaCodeProvider: promptForMfaCode };
  const provider = hasCredentials ? fromIni(options) : defaultProvider(options);
  return () =>
    provider().catch((error: unknown) =>
      Promise.reject(error instanceof InputError ? error : new InputError(explainFailure(error, profile))),
    );
}

/** The SDK uses one error class for every source of credentials, so they differ only in their text. */
function explainFailure(error: unknown, profile?: string): string {
  const cause = getErrorMessage(error).replace(/^Command failed: .*\n/, 'Command failed: ');
  const subject = `The AWS profile ${formatExcerpt(profile ?? 'default')}`;
  const formatLogin = (...command: string[]): string =>
    formatShellCommand('aws', ...command, ...(profile ? ['--profile', profile] : []));
  const detail = formatExcerpt(cause);
  if (/^Command failed|credential_process/.test(cause))
    return `${subject} has a credential_process that failed: ${detail.replace(/^Command failed: ?/, '') || 'it printed no error.'}`;
  if (/timed? ?out|did not establish|ECONN|ENOTFOUND|EAI_AGAIN|tunnel|certificate/i.test(cause))
    return `${subject} gave no credentials, because AWS could not be reached (${detail}). Check the network, HTTPS_PROXY and AWS_CA_BUNDLE.`;
  if (/\bSSO\b/i.test(cause))
    return `The AWS SSO session is missing or has expired. Run: ${formatLogin('sso', 'login')}`;
  if (/aws login|login_session|reauthenticate/i.test(cause))
    return `The AWS session is missing or has expired. Run: ${formatLogin('login')}`;
  if (error instanceof Error && '$metadata' in error)
    return `${subject} could not assume its role (${error.name}: ${detail}).`;
  const profileClause = profile ? ` for the profile ${formatExcerpt(profile)}` : '';
  return `No AWS credentials were found${profileClause}${/any providers/.test(cause) ? '' : ` (${detail})`}. Set AWS_PROFILE, or run: aws configure`;
}
