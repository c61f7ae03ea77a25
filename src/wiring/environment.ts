// The only file that accesses the environment. The AWS SDK and Powertools read their own standard variables.
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { AwsCredentialIdentity } from '@smithy/types';
import type { ProxySettings } from '../adapters/http/network.ts';
import { InputError } from '../util/errors.ts';

function getRequiredVariable(name: string): string {
  const value = process.env[name];
  if (!value) throw new InputError(`The environment variable ${name} is not set.`);
  return value;
}

export const environment = {
  getConfigFile: (): string | undefined => process.env.EKS_AUTOSCALER_SYNC_CONFIG || undefined,

  getGitToken: (variable: string): string | undefined => process.env[variable] || undefined,

  /** Lower-case names take precedence, as in curl. */
  getProxySettings: (): ProxySettings => ({
    httpUrl: process.env.http_proxy || process.env.HTTP_PROXY,
    httpsUrl: process.env.https_proxy || process.env.HTTPS_PROXY,
    noProxy: (process.env.no_proxy || process.env.NO_PROXY)?.match(/[^\s,]+/g) ?? [],
  }),
  getCaBundleFile: (): string | undefined => process.env.AWS_CA_BUNDLE || undefined,
  getDockerConfigDirectory: (): string => process.env.DOCKER_CONFIG || join(homedir(), '.docker'),
  getKubeconfigFiles: (): string[] => process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [],

  getQueueUrls: (): { urgent: string; sweep: string } => ({
    urgent: getRequiredVariable('QUEUE_URL'),
    sweep: getRequiredVariable('SWEEP_QUEUE_URL'),
  }),

  // The AWS CLI reads AWS_DEFAULT_REGION and AWS_DEFAULT_PROFILE, and the SDK does not.
  getAwsRegion: (): string | undefined => process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined,
  getAwsProfile: (): string | undefined => process.env.AWS_PROFILE || process.env.AWS_DEFAULT_PROFILE || undefined,

  /** Sets or unsets the profile that the SDK and osls use. */
  setAwsProfile(profile: string | undefined): void {
    if (profile) process.env.AWS_PROFILE = profile;
    else delete process.env.AWS_PROFILE;
  },

  /** Gives `--profile` and `--region` precedence over the environment, for the SDK and for any plugin that it runs. */
  applyAwsOptions({ profile, region }: { profile?: string; region?: string }): void {
    if (region) process.env.AWS_REGION = region;
    if (!profile) return;
    process.env.AWS_PROFILE = profile;
    for (const name of ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN']) delete process.env[name];
  },

  /** The AWS CLI prefers these keys to a profile from the environment. The SDK and osls prefer the profile. */
  getAwsKeys(): AwsCredentialIdentity | undefined {
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SESSION_TOKEN: sessionToken } = process.env;
    if (!accessKeyId) return undefined;
    const secretAccessKey = getRequiredVariable('AWS_SECRET_ACCESS_KEY');
    return { accessKeyId, secretAccessKey, sessionToken: sessionToken || undefined };
  },
};
