// A URL from a cluster or a response must not direct a request to loopback, to the instance metadata service or to plain HTTP.
import { lookup, promises } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';

const LOCAL_NETWORKS = new BlockList();
for (const network of ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '::/127', 'fe80::/10', 'fd00:ec2::/32']) {
  const [address = '', prefixLength] = network.split('/');
  LOCAL_NETWORKS.addSubnet(address, Number(prefixLength), address.includes(':') ? 'ipv6' : 'ipv4');
}

export function isLocalHost(hostname: string): boolean {
  const address = hostname.replace(/^\[|\]$/g, '');
  const family = isIP(address);
  return family === 0
    ? /(?:^|\.)localhost\.?$/.test(address)
    : LOCAL_NETWORKS.check(address, family === 6 ? 'ipv6' : 'ipv4');
}

const createLocalAddressError = (hostname: string): Error => new Error(`${hostname} resolves to a local address`);

/** A proxy resolves the name itself, so the request's lookup never runs. A name that only the proxy can resolve passes. */
export async function assertProxiedHost({ hostname }: URL): Promise<void> {
  const addresses = await promises.lookup(hostname, { all: true }).catch(() => []);
  if (addresses.some(({ address }) => isLocalHost(address))) throw createLocalAddressError(hostname);
}

const lookupPublicAddress: LookupFunction = (hostname, options, callback) =>
  lookup(hostname, options, (error, result, family) => {
    const addresses = typeof result === 'string' ? [result] : (result?.map(({ address }) => address) ?? []);
    const denial = addresses.some(isLocalHost) ? createLocalAddressError(hostname) : null;
    callback(error ?? denial, result, family);
  });

/** Throws if `url` is local or not HTTPS, and returns a DNS lookup that rejects a local address. */
export function requirePublicUrl(url: URL): { lookup: LookupFunction } {
  if (url.protocol !== 'https:' || isLocalHost(url.hostname))
    throw new Error(`${url.origin} is local or not HTTPS, and the configuration does not name it`);
  return { lookup: lookupPublicAddress };
}
