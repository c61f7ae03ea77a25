// Partial schemas of Kubernetes objects, for API responses and for manifests, in which an empty key is null.
import * as z from 'zod';

export const createOptionalSchema = <Value extends z.ZodType>(value: Value) =>
  value.nullish().transform((parsed) => parsed ?? undefined);
export const createListSchema = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((parsed) => parsed ?? []);

/** Any scalar, as a string. A list is rejected, because stringifying its YAML aliases could take exponential time. */
export const scalarSchema = z.union(
  [z.string(), z.union([z.number(), z.boolean(), z.null()]).transform((value) => String(value ?? ''))],
  'expected text',
);
export const optionalStringSchema = createOptionalSchema(z.string());
export const stringMapSchema = z
  .record(z.string(), scalarSchema)
  .nullish()
  .transform((parsed) => parsed ?? {});
export const timestampSchema = createOptionalSchema(z.string().transform((iso) => Date.parse(iso)));

export const metadataSchema = z.object({
  name: z.string(),
  namespace: optionalStringSchema,
  uid: optionalStringSchema,
  resourceVersion: optionalStringSchema,
  generation: createOptionalSchema(z.number()),
  creationTimestamp: timestampSchema,
  deletionTimestamp: timestampSchema,
  labels: stringMapSchema,
  annotations: stringMapSchema,
  ownerReferences: createListSchema(z.object({ kind: z.string(), name: z.string() })),
  managedFields: createListSchema(z.object({ manager: optionalStringSchema })),
});

const referenceSchema = z.object({ name: z.string(), key: optionalStringSchema }).optional().catch(undefined);

export const containerSchema = z.object({
  name: z.string(),
  image: optionalStringSchema,
  command: createListSchema(scalarSchema),
  args: createListSchema(scalarSchema),
  envFrom: createListSchema(z.object({ configMapRef: referenceSchema, secretRef: referenceSchema })),
  resources: z.object({ limits: stringMapSchema, requests: stringMapSchema }).optional().catch(undefined),
  env: createListSchema(
    z.object({
      name: z.string(),
      value: createOptionalSchema(scalarSchema),
      valueFrom: createOptionalSchema(
        z.object({
          fieldRef: createOptionalSchema(z.object({ fieldPath: z.string() })),
          configMapKeyRef: referenceSchema,
          secretKeyRef: referenceSchema,
        }),
      ),
    }),
  ),
});
export type Container = z.output<typeof containerSchema>;

const stringListSchema = createListSchema(z.string());
export const roleSchema = z.object({
  kind: z.enum(['Role', 'ClusterRole']),
  metadata: metadataSchema,
  rules: createListSchema(
    z.object({
      apiGroups: stringListSchema,
      resources: stringListSchema,
      resourceNames: stringListSchema,
      verbs: stringListSchema,
    }),
  ),
  aggregationRule: z.object({}).nullish(),
});
export const bindingSchema = z.object({
  kind: z.enum(['RoleBinding', 'ClusterRoleBinding']),
  metadata: metadataSchema,
  roleRef: z.object({ kind: z.string(), name: z.string() }),
  subjects: createListSchema(z.object({ kind: z.string(), name: z.string(), namespace: optionalStringSchema })),
});
