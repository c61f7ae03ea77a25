import { globalAgent } from 'node:http';
import { getCACertificates } from 'node:tls';
import { parse as parseChallenge } from 'auth-header';
import * as z from 'zod';
import { PRODUCT } from '../../domain/model/settings.ts';
import { getErrorMessage } from '../../util/errors.ts';
import { validateJson } from '../../util/validation.ts';
import { getRedirectUrl, type HttpOptions, type HttpResponse, sendRequest } from '../http/http.ts';
import { isLocalHost } from '../http/public-hosts.ts';
import type { RegistryAccess, RegistryLogin } from './access.ts';
import { getRegistryOrigin, validateRequestUrl } from './hosts.ts';

const MAX_HOPS = 8;
// One header can hold several challenges, and a parameter's value can hold commas.
const CHALLENGE = /([\w-]+)(?:[\s,]+[\w-]+\s*=\s*(?:"(?:[^"\\]|\\.)*"|[^\s,]*))*/g;

const tokenSchema = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

/** `url` is the final URL, after redirects. `denialHint` says which credentials a denied request had. */
export type SessionResponse = HttpResponse & { url: URL; denialHint?: string };

export type Session = (url: URL, options: HttpOptions) => Promise<SessionResponse>;

const formatBasic = (login?: RegistryLogin): string | undefined =>
  login?.kind === 'password'
    ? `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`
    : undefined;

/** Opens one repository of `host`. The session follows redirects, and answers Basic and Bearer challenges. */
export function openSession(
  host: string,
  { configuredRegistries, getLogin, getCertificateAuthority }: RegistryAccess,
): Session {
  const registry = getRegistryOrigin(host, configuredRegistries);
  const certificateAuthority = getCertificateAuthority(host);
  const tlsOptions = certificateAuthority ? { ca: [...getCACertificates('default'), certificateAuthority] } : {};
  // By origin, so that no credential follows a redirect to another host.
  const authorizations = new Map<string, string>();
  let denialHint: string | undefined;

  /** A public repository works without a login, so a failure to load one is reported only with a denial. */
  async function loadLogin(): Promise<RegistryLogin | undefined> {
    try {
      const login = await getLogin(host);
      denialHint = login
        ? 'it rejected the login'
        : 'no login is configured for it, by `docker login` or for the service by `registries`';
      return login;
    } catch (error) {
      denialHint = getErrorMessage(error);
      return undefined;
    }
  }

  const sendOnce = async (url: URL, options: HttpOptions, authorization?: string): Promise<SessionResponse> => ({
    ...(await sendRequest(url, {
      ...options,
      ...tlsOptions,
      // A proxy would send the request, and the login in clear text, to its own loopback interface.
      ...(url.protocol === 'http:' && isLocalHost(url.hostname) && { agent: globalAgent }),
      ...validateRequestUrl(url, registry, configuredRegistries),
      headers: Object.assign({}, options.headers, authorization && { authorization }),
    })),
    url,
  });

  async function requestToken(
    realm: URL,
    login: RegistryLogin | undefined,
    signal?: AbortSignal,
  ): Promise<SessionResponse> {
    if (login?.kind === 'identityToken') {
      const grant = { grant_type: 'refresh_token', refresh_token: login.token, client_id: PRODUCT };
      const body = new URLSearchParams({ ...Object.fromEntries(realm.searchParams), ...grant }).toString();
      return sendOnce(realm, {
        signal,
        method: 'POST',
        body,
        headers: { 'content-type': 'application/x-www-form-urlencoded' },
      });
    }
    return sendWithRedirects(realm, { signal }, new Map([[realm.origin, formatBasic(login)]]), false);
  }

  /** Returns the value of an `authorization` header, or the response that ends the request. */
  async function respondToChallenge(
    response: SessionResponse,
    signal?: AbortSignal,
  ): Promise<string | SessionResponse> {
    const matches = [...(response.headers['www-authenticate'] ?? '').slice(0, 4000).matchAll(CHALLENGE)];
    const challenges = new Map(matches.map(([challenge, scheme = '']) => [scheme.toLowerCase(), challenge]));
    // The login goes only to the registry, and to the token service that the registry itself names.
    const login = response.url.origin === registry.origin ? await loadLogin() : undefined;
    const bearer = challenges.get('bearer');
    if (!bearer) return (challenges.has('basic') && formatBasic(login)) || response;

    const tokenResponse = await requestToken(buildTokenUrl(bearer, response.url), login, signal);
    // The token service's status is reported, so that its outage is not classified as the registry's 401.
    if (tokenResponse.status !== 200) return tokenResponse.status === 404 ? response : tokenResponse;
    const grant = validateJson(tokenSchema, tokenResponse.body, 'the token response');
    return `Bearer ${grant.token || grant.access_token || ''}`;
  }

  async function sendWithRedirects(
    initialUrl: URL,
    options: HttpOptions,
    credentials: Map<string, string | undefined>,
    canAuthenticate: boolean,
  ): Promise<SessionResponse> {
    let url = initialUrl;
    const challengedOrigins = new Set<string>();
    for (let hop = 0; hop < MAX_HOPS; hop++) {
      const response = await sendOnce(url, options, credentials.get(url.origin));
      const redirectUrl = getRedirectUrl(response, url);
      if (redirectUrl) {
        url = redirectUrl;
        continue;
      }
      if (response.status !== 401 || !canAuthenticate || challengedOrigins.has(url.origin)) return response;
      challengedOrigins.add(url.origin);
      const challengeResult = await respondToChallenge(response, options.signal);
      if (typeof challengeResult !== 'string') return challengeResult;
      credentials.set(url.origin, challengeResult);
    }
    throw new Error(`more than ${MAX_HOPS} redirects from ${initialUrl.host}`);
  }

  return async (url, options) => {
    const response = await sendWithRedirects(url, options, authorizations, true);
    return [401, 403].includes(response.status) ? { ...response, denialHint } : response;
  };
}

function buildTokenUrl(challenge: string, baseUrl: URL): URL {
  const { realm, service, scope } = parseChallenge(challenge).params;
  if (typeof realm !== 'string') throw new Error(`the token challenge of ${baseUrl.host} has no realm`);
  const url = new URL(realm, baseUrl);
  for (const [name, value] of Object.entries({ service, scope })) {
    if (typeof value === 'string') url.searchParams.set(name, value);
  }
  return url;
}
