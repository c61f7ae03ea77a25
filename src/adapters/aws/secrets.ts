import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { createSizeLimitError, ExternalError } from '../../util/errors.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { createAsyncCache } from '../http/cache.ts';
import { getBaseOptions, callAws } from './client.ts';

// The quota of Secrets Manager.
const MAX_BYTES = 64 * 2 ** 10;

// A rotated secret takes effect within this time.
const cacheSecret = createAsyncCache<string>(() => 5 * MINUTE_MS);

/** Reads with the function's own role, in the secret's region. */
export const readSecret = (arn: string): Promise<string> =>
  cacheSecret(arn, async () => {
    const client = new SecretsManagerClient({ ...getBaseOptions(), region: arn.split(':')[3] });
    const { SecretString } = await callAws('secretsmanager:GetSecretValue', () =>
      client.send(new GetSecretValueCommand({ SecretId: arn })),
    );
    if (!SecretString?.trim()) throw new ExternalError('access-denied', `The secret ${arn} holds no text.`);
    if (Buffer.byteLength(SecretString) > MAX_BYTES)
      throw new ExternalError('access-denied', `The secret ${arn} is ${createSizeLimitError(MAX_BYTES).message}.`);
    return SecretString.trim();
  });
