import { createKubernetes } from '../adapters/kubernetes/kubernetes.ts';
import { type Autoscaler, findAmbiguity, hasReplicas } from '../domain/autoscaler/autoscaler.ts';
import type { ClusterId } from '../domain/model/cluster.ts';
import { ExternalError, InputError } from '../util/errors.ts';
import { connectCluster } from '../wiring/clusters.ts';
import type { CommonOptions } from './options.ts';
import { openSession, type Session } from './session.ts';

export type OpenedCluster = Awaited<ReturnType<typeof connectToCluster>>;

/** Connects to the one cluster that `selector` matches. */
export async function openCluster(
  selector: string,
  options: CommonOptions,
  { assumesRole }: { assumesRole: boolean },
): Promise<OpenedCluster> {
  const session = await openSession([selector], options, { assumesRole, requiresUniqueName: true });
  const [[id, secondMatch], [failure]] = [session.clusters, session.failures];
  if (!id) {
    const message = failure?.message ?? `No cluster matches ${selector}.`;
    throw failure?.reason === 'cluster-not-found'
      ? new ExternalError('cluster-not-found', message)
      : new InputError(message);
  }
  if (secondMatch) throw new InputError(`More than one cluster matches ${selector}. Name one.`);
  return connectToCluster(session, id);
}

export async function connectToCluster({ config, identity, ports }: Session, id: ClusterId) {
  const cluster = await ports.eks.describeCluster(id);
  const settings = ports.getSettings(id);
  const api = connectCluster(cluster, identity);
  const kubernetes = createKubernetes(api);

  /** Prefers an autoscaler with replicas to one that is scaled to zero. */
  async function findAutoscaler(): Promise<Autoscaler | undefined> {
    const autoscalers = await kubernetes.listAutoscalers(settings.deployment);
    const ambiguity = findAmbiguity(autoscalers);
    if (ambiguity) throw new InputError(`${ambiguity.message} Set \`deployment\` in the configuration to select one.`);
    return autoscalers.find(hasReplicas) ?? autoscalers[0];
  }

  return {
    config,
    identity,
    ports,
    cluster,
    settings,
    api,
    kubernetes,
    findAutoscaler,
    [Symbol.dispose]: api[Symbol.dispose],
  };
}
