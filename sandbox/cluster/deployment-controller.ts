import { hash, randomUUID } from 'node:crypto';
import type { Json } from './admin.ts';
import type { Store } from './store.ts';

const isReady = (pod: Json): boolean =>
  pod.status?.conditions?.some(({ type, status }: Json) => type === 'Ready' && status === 'True') ?? false;

/** One pass of a rolling update over every Deployment that has current or desired replicas. */
export function reconcileDeployments(store: Store): void {
  for (const deployment of store.list('deployments')) {
    if (deployment.spec.replicas !== 0 || deployment.status?.replicas) reconcileDeployment(store, deployment);
  }
}

function getMinAvailable(replicas: number, strategy?: Json): number {
  if (strategy?.type === 'Recreate') return 0;
  const { maxUnavailable = '25%' } = strategy?.rollingUpdate ?? {};
  const isPercentage = typeof maxUnavailable === 'string';
  return (
    replicas - (isPercentage ? Math.floor((replicas * Number(maxUnavailable.slice(0, -1))) / 100) : maxUnavailable)
  );
}

function reconcileDeployment(store: Store, deployment: Json): void {
  const { namespace, name, annotations, generation, uid } = deployment.metadata;
  const { template, replicas = 1, strategy, paused } = deployment.spec;
  const revision = hash('sha1', JSON.stringify(template)).slice(0, 8);
  const labels = { ...template.metadata.labels, 'pod-template-hash': revision };
  const replicaSetName = `${name}-${revision}`;
  const listOwnedPods = () => store.list('pods', namespace).filter((pod) => pod.deployment === uid);
  const isNew = (pod: Json) => pod.metadata.labels['pod-template-hash'] === revision;

  if (!paused) {
    const currentAnnotations = store.get('replicasets', { namespace, name: replicaSetName })?.metadata.annotations;
    const ownerReferences = [{ kind: 'Deployment', name, uid }];
    const metadata = {
      namespace,
      name: replicaSetName,
      labels,
      ownerReferences,
      annotations: { ...currentAnnotations, ...annotations },
    };
    store.put('replicasets', { metadata, spec: { template } });

    const newPods = listOwnedPods().filter(isNew);
    for (let index = newPods.length; index < replicas; index++) {
      const pod = { namespace, name: `${replicaSetName}-${randomUUID().slice(0, 5)}`, labels };
      store.put('pods', { metadata: pod, spec: template.spec, status: { phase: 'Pending' }, deployment: uid });
    }
    const oldPods = listOwnedPods().filter((pod) => !isNew(pod));
    const keptCount = Math.max(0, getMinAvailable(replicas, strategy) - newPods.filter(isReady).length);
    const removedPods = [...oldPods.filter((pod) => !isReady(pod)), ...oldPods.filter(isReady).slice(keptCount)];
    for (const pod of [...removedPods, ...newPods.slice(replicas)]) store.remove('pods', pod.metadata);
  }

  const pods = listOwnedPods();
  const [currentCondition] = deployment.status?.conditions ?? [];
  const newCondition = {
    type: 'Progressing',
    message: replicaSetName,
    lastUpdateTime: new Date(store.getTime()).toISOString(),
  };
  const status = {
    observedGeneration: generation,
    replicas: pods.length,
    updatedReplicas: pods.filter(isNew).length,
    availableReplicas: pods.filter(isReady).length,
    conditions: [currentCondition?.message === replicaSetName ? currentCondition : newCondition],
  };
  store.put('deployments', { ...deployment, status });
}
