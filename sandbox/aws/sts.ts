import type { Response } from '../server.ts';
import { buildCredentials, type Principal } from './principals.ts';
import { buildQueryError, buildQueryResult } from './responses.ts';

export function createSts() {
  /** Accounts whose role does not exist or does not trust the caller. */
  const deniedAccounts = new Set<string>();

  function handleRequest(form: URLSearchParams, caller: Principal): Response {
    if (form.get('Action') === 'GetCallerIdentity') {
      return buildQueryResult('GetCallerIdentity', `<Account>${caller.account}</Account>`);
    }
    const [, account = '', roleName] = /^arn:[\w-]+:iam::(\d{12}):role\/(.+)$/.exec(form.get('RoleArn') ?? '') ?? [];
    if (!roleName || deniedAccounts.has(account))
      return buildQueryError(403, 'AccessDenied', 'Not authorized to assume it');
    const { accessKeyId, secretAccessKey, sessionToken } = buildCredentials({ account, name: 'role', roleName });
    return buildQueryResult(
      'AssumeRole',
      `<Credentials><AccessKeyId>${accessKeyId}</AccessKeyId><SecretAccessKey>${secretAccessKey}</SecretAccessKey>
       <SessionToken>${sessionToken}</SessionToken><Expiration>${new Date(Date.now() + 3_600_000).toISOString()}</Expiration></Credentials>`,
    );
  }

  return { deniedAccounts, handleRequest };
}
