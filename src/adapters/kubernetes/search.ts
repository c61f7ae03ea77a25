import * as z from 'zod';
import type { Autoscaler, NamespacedName } from '../../domain/autoscaler/autoscaler.ts';
import { type ApiClient, listMetadataSchema, createPageSchema } from './api.ts';
import { findAutoscalers, deploymentSchema } from './deployment.ts';
import { formatPath } from './paths.ts';

const tableSchema = z.object({
  metadata: listMetadataSchema,
  rows: z.array(z.object({ cells: z.array(z.unknown()) })).nullable(),
});
const deploymentPageSchema = createPageSchema(deploymentSchema);

const MAX_NAMED_READS = 25;

export async function readAutoscalers(api: ApiClient, deploymentRef: NamespacedName): Promise<Autoscaler[]> {
  const deployment = await api.findObject(deploymentSchema, formatPath('deployments', deploymentRef));
  return deployment ? findAutoscalers(deployment) : [];
}

/**
 * Reads the table that `kubectl get deployments -o wide` shows, and then downloads only the Deployments
 * whose name, containers, images or selector mention an autoscaler.
 */
export async function searchAutoscalers(api: ApiClient): Promise<Autoscaler[]> {
  const path = formatPath('deployments');
  const tableRequest = { accept: 'application/json;as=Table;v=v1;g=meta.k8s.io', query: { includeObject: 'None' } };
  const names = new Set<string>();
  for await (const { rows } of api.listPages(tableSchema, path, tableRequest)) {
    for (const { cells } of rows ?? []) if (/autoscal/i.test(cells.join(' '))) names.add(String(cells[0]));
  }

  // Each query by name scans the whole list on the server, so above `MAX_NAMED_READS` one full list is cheaper.
  const fieldSelectors = names.size > MAX_NAMED_READS ? [undefined] : [...names].map((name) => `metadata.name=${name}`);
  const autoscalers = await Promise.all(
    fieldSelectors.map((fieldSelector) =>
      Array.fromAsync(
        api.listPages(deploymentPageSchema, path, { query: { fieldSelector, limit: 100 } }),
        ({ items }) => (items ?? []).flatMap((deployment) => findAutoscalers(deployment)),
      ),
    ),
  );
  return autoscalers.flat(2);
}
