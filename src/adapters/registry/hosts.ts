// A registry's host comes from a Deployment, and redirects and token realms come from responses. Only a configured host
// may be local, or use plain HTTP.
import type { LookupFunction } from 'node:net';
import type { Registry } from '../../domain/model/settings.ts';
import { isLocalHost, requirePublicUrl } from '../http/public-hosts.ts';

const getHost = ({ location }: Registry): string => location.split('/')[0] ?? '';

/** As in container tools, a configured local registry with no scheme uses plain HTTP. */
export function getRegistryOrigin(host: string, configuredRegistries: Registry[]): URL {
  const registry = configuredRegistries.find((candidate) => getHost(candidate) === host);
  const httpsOrigin = new URL(`https://${host === 'docker.io' ? 'registry-1.docker.io' : host}`);
  const usesHttp = registry && (registry.scheme ? registry.scheme === 'http' : isLocalHost(httpsOrigin.hostname));
  return usesHttp ? new URL(`http://${host}`) : httpsOrigin;
}

/**
 * Throws unless `url` may be requested for `registry`, and returns the DNS lookup to use. A configured registry may
 * redirect to another port of its own host, which is common for token services.
 */
export function validateRequestUrl(
  url: URL,
  registry: URL,
  configuredRegistries: Registry[],
): { lookup?: LookupFunction } {
  const configuredOrigins = new Set(
    configuredRegistries.map((candidate) => getRegistryOrigin(getHost(candidate), configuredRegistries).origin),
  );
  const isRegistryHost = url.hostname === registry.hostname && url.protocol === registry.protocol;
  if (configuredOrigins.has(url.origin) || (isRegistryHost && configuredOrigins.has(registry.origin))) return {};
  return requirePublicUrl(url);
}
