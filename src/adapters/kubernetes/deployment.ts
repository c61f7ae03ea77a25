import { hash } from 'node:crypto';
import * as z from 'zod';
import type { Autoscaler, ContainerEnvironment } from '../../domain/autoscaler/autoscaler.ts';
import {
  type Flag,
  getAutoscalerArguments,
  getFlagValue,
  hasFlag,
  parseFlags,
} from '../../domain/autoscaler/command-line.ts';
import { parseImage } from '../../domain/model/image.ts';
import {
  type Container,
  containerSchema,
  createListSchema,
  createOptionalSchema,
  metadataSchema,
  optionalStringSchema,
  scalarSchema,
  stringMapSchema,
  timestampSchema,
} from './objects.ts';

const optionalNumberSchema = createOptionalSchema(z.number());

const selectorSchema = z.object({
  matchLabels: stringMapSchema,
  matchExpressions: createListSchema(
    z.object({ key: z.string(), operator: z.string(), values: createListSchema(scalarSchema) }),
  ),
});

export const deploymentSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    replicas: optionalNumberSchema,
    paused: createOptionalSchema(z.boolean()),
    selector: createOptionalSchema(selectorSchema),
    strategy: createOptionalSchema(
      z.object({
        type: optionalStringSchema,
        rollingUpdate: createOptionalSchema(
          z.object({
            maxSurge: createOptionalSchema(scalarSchema),
            maxUnavailable: createOptionalSchema(scalarSchema),
          }),
        ),
      }),
    ),
    template: z.object({
      spec: z.object({
        containers: z.array(containerSchema),
        serviceAccountName: optionalStringSchema,
        serviceAccount: optionalStringSchema,
      }),
    }),
  }),
  status: createOptionalSchema(
    z.object({
      observedGeneration: optionalNumberSchema,
      replicas: optionalNumberSchema,
      updatedReplicas: optionalNumberSchema,
      availableReplicas: optionalNumberSchema,
      conditions: createListSchema(z.object({ type: z.string(), lastUpdateTime: timestampSchema })),
    }),
  ),
});
type Deployment = z.output<typeof deploymentSchema>;

/** Returns an `Autoscaler` for each container that runs Cluster Autoscaler for this cluster. */
export function findAutoscalers(deployment: Deployment, defaultNamespace = 'default'): Autoscaler[] {
  const { metadata, spec, status } = deployment;
  const namespace = metadata.namespace ?? defaultNamespace;
  const [owner] = metadata.ownerReferences;
  const serviceAccount = spec.template.spec.serviceAccountName || spec.template.spec.serviceAccount || 'default';

  return spec.template.spec.containers.flatMap((container) => {
    const flags = findAutoscalerFlags(container, namespace);
    // With these flags it scales another cluster, whose version is unknown.
    if (!flags || getFlagValue(flags, 'cloud-provider') === 'clusterapi' || hasFlag(flags, 'kubeconfig')) return [];
    return {
      namespace,
      name: metadata.name,
      uid: metadata.uid,
      resourceVersion: metadata.resourceVersion,
      generation: metadata.generation ?? 0,
      labels: metadata.labels,
      annotations: metadata.annotations,
      managers: metadata.managedFields.map(({ manager = '' }) => manager),
      ownerReference: owner && `${owner.kind} ${owner.name}`,
      container: container.name,
      image: container.image ?? '',
      flags,
      serviceAccount,
      containerHash: hashContainer(container, serviceAccount),
      environment: getContainerEnvironment(container),
      selector: formatSelector(spec.selector),
      replicas: spec.replicas ?? 1,
      paused: spec.paused ?? false,
      keepsOldPod: keepsOldPod(spec),
      rolloutComplete: isRolloutComplete(deployment),
      availableReplicas: status?.availableReplicas ?? 0,
      progressedAt: status?.conditions.find(({ type }) => type === 'Progressing')?.lastUpdateTime,
    };
  });
}

/** The hash is stored in the rollout state, so its input must not change. */
const hashContainer = ({ command, args, env, envFrom, resources }: Container, serviceAccount: string): string =>
  hash('sha256', JSON.stringify([command, args, env, envFrom, resources, serviceAccount])).slice(0, 16);

function findAutoscalerFlags({ image = '', command, args, env }: Container, namespace: string): Flag[] | undefined {
  const environment = new Map(
    env.flatMap(({ name, value, valueFrom }) => {
      const resolvedValue = valueFrom?.fieldRef?.fieldPath === 'metadata.namespace' ? namespace : value;
      return resolvedValue === undefined ? [] : [[name, resolvedValue] as const];
    }),
  );
  const argv = [...command, ...args].map((argument) =>
    argument.replace(/\$\((\w+)\)/g, (reference, name: string) => environment.get(name) ?? reference),
  );
  const autoscalerArguments = getAutoscalerArguments(argv, environment);
  if (autoscalerArguments) return parseFlags(autoscalerArguments);

  // A custom image may start the autoscaler from its entry point.
  const flags = parseFlags(argv);
  const isAutoscalerImage = /(?:^|\/)cluster-autoscaler(?:-(?:amd64|arm64|s390x|fips))?$/.test(
    parseImage(image).repository,
  );
  return isAutoscalerImage && (command.length === 0 || hasFlag(flags, 'cloud-provider')) ? flags : undefined;
}

export const getContainerEnvironment = ({ env, envFrom }: Container): ContainerEnvironment => ({
  names: env.filter(({ value, valueFrom }) => value || valueFrom).map(({ name }) => name),
  hasEnvFrom: envFrom.length > 0,
});

function formatSelector(selector?: z.output<typeof selectorSchema>): string {
  const expressions = selector?.matchExpressions.map(({ key, operator, values }) =>
    values.length > 0
      ? `${key} ${operator.toLowerCase()} (${values.join(',')})`
      : `${operator === 'Exists' ? '' : '!'}${key}`,
  );
  const labels = Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  return [...labels, ...(expressions ?? [])].join(',');
}

/** As in the Deployment controller, `maxSurge` rounds up, `maxUnavailable` rounds down, and they cannot both be 0. */
function keepsOldPod({ strategy, replicas = 1 }: Deployment['spec']): boolean {
  const resolvePodCount = (value = '25%'): number =>
    Number.parseInt(value, 10) * (value.endsWith('%') ? replicas / 100 : 1);
  const maxSurge = Math.ceil(resolvePodCount(strategy?.rollingUpdate?.maxSurge));
  const maxUnavailable = Math.floor(resolvePodCount(strategy?.rollingUpdate?.maxUnavailable)) || Number(maxSurge === 0);
  return strategy?.type !== 'Recreate' && maxUnavailable < replicas;
}

function isRolloutComplete({
  metadata: { generation = 0 },
  spec: { replicas: desiredReplicas = 1 },
  status,
}: Deployment): boolean {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status ?? {};
  return (
    observedGeneration >= generation &&
    updatedReplicas >= desiredReplicas &&
    replicas <= updatedReplicas &&
    availableReplicas >= updatedReplicas
  );
}
