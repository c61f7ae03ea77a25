// The checks that EKS's authenticator and STS make on a bearer token, implemented independently of the product's signer.
import { createHmac, hash } from 'node:crypto';
import { buildCredentials, type Principal, parsePrincipal } from './principals.ts';

const ALLOWED_PARAMETER_PATTERN =
  /^(?:Action|Version|X-Amz-(?:Algorithm|Credential|Date|Expires|Security-Token|Signature|SignedHeaders))$/;

const computeHmac = (key: string | Buffer, text: string) => createHmac('sha256', key).update(text).digest();

export function computeSignature(url: URL, clusterName: string, secretAccessKey: string): string {
  const [, ...scope] = (url.searchParams.get('X-Amz-Credential') ?? '').split('/');
  const query = [...url.searchParams]
    .filter(([name]) => name !== 'X-Amz-Signature')
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .toSorted();
  const headers = `host:${url.host}\nx-k8s-aws-id:${clusterName}\n`;
  const canonicalRequest = ['GET', '/', query.join('&'), headers, 'host;x-k8s-aws-id', hash('sha256', '')].join('\n');
  const stringToSignLines = [
    'AWS4-HMAC-SHA256',
    url.searchParams.get('X-Amz-Date'),
    scope.join('/'),
    hash('sha256', canonicalRequest),
  ];
  return computeHmac(
    scope.reduce<string | Buffer>(computeHmac, `AWS4${secretAccessKey}`),
    stringToSignLines.join('\n'),
  ).toString('hex');
}

/** Returns the principal that signed `token` for `clusterName`, or undefined if EKS would reject it. */
export function verifyToken(token: string, clusterName: string, stsOrigin: string): Principal | undefined {
  const encoded = /^k8s-aws-v1\.([\w-]{1,4085})$/.exec(token)?.[1] ?? '';
  const url = URL.parse(Buffer.from(encoded, 'base64url').toString());
  if (url?.origin !== stsOrigin || url.pathname !== '/') return undefined;

  const query = Object.fromEntries(url.searchParams);
  const signedAt = Date.parse(query['X-Amz-Date']?.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:') ?? '');
  const principal = parsePrincipal(query['X-Amz-Credential']?.split('/')[0] ?? '');
  const { secretAccessKey, sessionToken } = buildCredentials(principal);
  const isValid =
    Object.keys(query).every((name) => ALLOWED_PARAMETER_PATTERN.test(name)) &&
    Object.keys(query).length === url.searchParams.size &&
    query.Action === 'GetCallerIdentity' &&
    query['X-Amz-SignedHeaders'] === 'host;x-k8s-aws-id' &&
    Number(query['X-Amz-Expires']) <= 900 &&
    Date.now() - signedAt <= 15 * 60_000 &&
    query['X-Amz-Security-Token'] === sessionToken &&
    query['X-Amz-Signature'] === computeSignature(url, clusterName, secretAccessKey);
  return isValid ? principal : undefined;
}
