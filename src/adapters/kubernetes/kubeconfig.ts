// Reaches a cluster through a kubeconfig's server, proxy and user, for an endpoint that needs a tunnel.
import { X509Certificate } from 'node:crypto';
import type { Agent, RequestOptions } from 'node:https';
import { isIP } from 'node:net';
import type { Cluster } from '@kubernetes/client-node/dist/config_types.js';
import type { ClusterConnection } from '../../app/reconcile/ports.ts';
import { type ClusterInfo, formatArn, parseArn } from '../../domain/model/cluster.ts';
import { ExternalError, getErrorMessage, InputError } from '../../util/errors.ts';
import { extractCertificates } from '../../util/pem.ts';
import { formatExcerpt } from '../../util/text.ts';
import { createHttpsAgent, getExtraCertificates } from '../http/network.ts';
import { isLocalHost } from '../http/public-hosts.ts';
import { inlineUserFiles, loadKubeconfig, readReferencedFile } from './kubeconfig-loader.ts';

export interface KubeconfigOptions {
  kubeconfig?: string;
  context?: string;
}

const listFingerprints = (pem: string): Set<string> =>
  new Set(extractCertificates(pem).map((text) => new X509Certificate(text).fingerprint256));

/**
 * Undefined for a proxy that Node would ignore, such as SOCKS, which is left to the library's agent. That agent returns
 * a socket during its TLS handshake, which Node rejects if the server's response has already arrived.
 */
function createAgent({ server, proxyUrl }: Cluster): Agent | undefined {
  if (proxyUrl)
    return /^https?:\/\//.test(proxyUrl) ? createHttpsAgent({ proxyEnv: { HTTPS_PROXY: proxyUrl } }) : undefined;
  return createHttpsAgent(isLocalHost(new URL(server).hostname) ? { proxyEnv: undefined } : {});
}

/**
 * Without `options.context`, it uses a context of the cluster's ARN, or else the current one.
 * `defaultFiles` apply without `options.kubeconfig`.
 */
export function createKubeconfigConnection(
  cluster: ClusterInfo,
  options: KubeconfigOptions,
  defaultFiles: string[],
): ClusterConnection {
  const config = loadKubeconfig(options.kubeconfig ? [options.kubeconfig] : defaultFiles);
  const arn = formatArn(cluster);
  const ownContexts = config.contexts
    .filter((context) => context.name === arn || context.cluster === arn)
    .map(({ name }) => name);
  const contextName =
    options.context ??
    (ownContexts.includes(config.currentContext) ? undefined : ownContexts[0]) ??
    config.currentContext;
  config.setCurrentContext(contextName);
  const subject = `The context "${formatExcerpt(contextName ?? '')}"`;
  const entry = config.getCurrentCluster();
  if (!entry)
    throw new InputError(`${subject} is not in ${options.kubeconfig ?? 'the kubeconfig'}, or has no cluster.`);
  if (!entry.server.startsWith('https://')) throw new InputError(`${subject} has a server that does not use HTTPS.`);

  const otherArn = [contextName, entry.name].find((name) => parseArn(name) && name !== arn);
  if (otherArn) throw new InputError(`${subject} is for ${formatExcerpt(otherArn)}, not for ${arn}.`);
  const pem = (entry.caFile ? readReferencedFile(entry.caFile) : Buffer.from(entry.caData ?? '', 'base64')).toString();
  if (pem && listFingerprints(pem).isDisjointFrom(listFingerprints(cluster.certificateAuthority)))
    throw new InputError(`${subject} has the certificate authority of another cluster than ${arn}.`);

  // The server is always verified against EKS's authority and, behind a tunnel, EKS's host name.
  const eksHostname = new URL(cluster.endpoint).hostname;
  const servername = entry.tlsServerName ?? (isIP(eksHostname) ? undefined : eksHostname);
  const ca = cluster.certificateAuthority + getExtraCertificates();
  const ownAgent = createAgent(entry);
  const caData = Buffer.from(ca).toString('base64');
  config.clusters = [{ ...entry, caFile: undefined, caData, skipTLSVerify: false, tlsServerName: servername }];
  const user = config.getCurrentUser();

  return {
    endpoint: entry.server,
    certificateAuthority: cluster.certificateAuthority,
    kubeContext: contextName,
    async getCredentials() {
      const request: RequestOptions & { headers: Record<string, string> } = { headers: {} };
      await Promise.try(() => {
        // The files are read each time, because a token or a certificate can be rotated.
        config.users = user ? [inlineUserFiles(user)] : [];
        return config.applyToHTTPSOptions(request);
      }).catch((error: unknown) => {
        // A syntax error quotes the plugin's output, which can be a bare token.
        const cause = error instanceof SyntaxError ? 'its exec plugin did not print JSON' : getErrorMessage(error);
        throw new ExternalError('access-denied', `${subject} gave no credentials: ${formatExcerpt(cause)}`);
      });
      const { headers, agent, cert, key } = request;
      return {
        headers,
        transport: { agent: ownAgent ?? agent, ca, cert, key, servername, rejectUnauthorized: true },
      };
    },
    unauthorizedHint: `${subject} has a user that the cluster does not accept.`,
    unreachableHint: `${subject} needs its tunnel or its proxy to be running.`,
  };
}
