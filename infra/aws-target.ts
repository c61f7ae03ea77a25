import { readAwsProfile } from '../src/adapters/aws/profile.ts';
import { REGION_PATTERN } from '../src/domain/model/cluster.ts';
import { InputError } from '../src/util/errors.ts';
import { environment } from '../src/wiring/environment.ts';

/**
 * Makes osls use the credentials that the AWS CLI would use, and returns the AWS CLI's region. By default osls prefers
 * AWS_PROFILE to keys in the environment, and deploys to us-east-1 regardless of AWS_REGION and the profile.
 */
export async function selectAwsTarget(flags: { region?: string; profile?: string }): Promise<string> {
  const profileName = flags.profile || environment.getAwsProfile();
  const profile = await readAwsProfile(profileName);
  const usesKeys = !flags.profile && environment.getAwsKeys() !== undefined;
  environment.setAwsProfile(usesKeys ? undefined : profileName);

  const region = flags.region || environment.getAwsRegion() || profile.region;
  if (!region) throw new InputError('No AWS region is set. Set AWS_REGION, give the profile one, or pass --region.');
  if (!REGION_PATTERN.test(region)) throw new InputError(`Expected a region such as eu-west-1, found "${region}".`);
  return region;
}
