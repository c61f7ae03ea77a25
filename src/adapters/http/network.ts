// The process's proxy and its additional certificate authorities. They are set once, before the first connection.
import { Agent as HttpAgent } from 'node:http';
import { type AgentOptions, Agent as HttpsAgent } from 'node:https';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';

export interface ProxySettings {
  httpUrl?: string;
  httpsUrl?: string;
  noProxy: string[];
}

let proxyEnv: NodeJS.ProcessEnv | undefined;
let proxyAgents: { http: HttpAgent; https: HttpsAgent } | undefined;
let extraCertificates = '';

/** Node ignores a proxy that has no scheme. */
const addScheme = (url?: string): string | undefined => url && (url.includes('://') ? url : `http://${url}`);

const formatAddress = (address: number): string => [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');

/** As in curl and Go, a domain covers its subdomains and a CIDR block its addresses. Node has other forms for both. */
export function expandNoProxyEntry(entry: string): string[] {
  const [, address, prefixLength] = /^((?:\d{1,3}\.){3}\d{1,3})\/(\d\d?)$/.exec(entry) ?? [];
  if (!address) return /^[a-z\d][\w.-]*[a-z]$/i.test(entry) ? [entry, `.${entry}`] : [entry];
  const size = 2 ** (32 - Number(prefixLength));
  const first = Math.floor(address.split('.').reduce((sum, octet) => sum * 256 + Number(octet), 0) / size) * size;
  return [`${formatAddress(first)}-${formatAddress(first + size - 1)}`];
}

export function configureProxy({ httpUrl, httpsUrl, noProxy }: ProxySettings): void {
  if (!httpUrl && !httpsUrl) return;
  const NO_PROXY = noProxy.flatMap(expandNoProxyEntry).join(',');
  proxyEnv = { HTTP_PROXY: addScheme(httpUrl), HTTPS_PROXY: addScheme(httpsUrl), NO_PROXY };
  proxyAgents = { http: new HttpAgent({ keepAlive: true, proxyEnv }), https: createHttpsAgent() };
}

/** Adds to the authorities that Node trusts. */
export function trustCertificates(pem: string): void {
  setDefaultCACertificates([...getCACertificates('default'), pem]);
  extraCertificates += `\n${pem}`;
}

/** For a connection that does not use Node's authorities. */
export const getExtraCertificates = (): string => extraCertificates;

export const createHttpsAgent = (options: AgentOptions = {}): HttpsAgent =>
  new HttpsAgent({ keepAlive: true, proxyEnv, ...options });

/** Undefined without a proxy. */
export const getProxyAgents = (): typeof proxyAgents => proxyAgents;
