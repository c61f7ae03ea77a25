import { parseKnownFiles } from '@smithy/core/config';
import { InputError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';

export interface AwsProfile {
  region?: string;
  caBundle?: string;
  hasCredentials: boolean;
}

const CREDENTIAL_KEY = /^(?:aws_access_key_id|role_arn|credential_process|login_session|sso_\w+)$/;

/**
 * Reads the profile `name`, or the default one, from the shared AWS files. As in the AWS CLI, an unknown `name` is an
 * error: the SDK would use its next credential source, which may belong to another account.
 */
export async function readAwsProfile(name: string | undefined): Promise<AwsProfile> {
  const profile = (await parseKnownFiles({}))[name ?? 'default'];
  if (name && !profile) {
    throw new InputError(`The AWS profile "${formatExcerpt(name)}" is not in the AWS config or credentials file.`);
  }
  return {
    region: profile?.region,
    caBundle: profile?.ca_bundle,
    hasCredentials: Object.keys(profile ?? {}).some((key) => CREDENTIAL_KEY.test(key)),
  };
}
