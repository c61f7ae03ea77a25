/* oxlint-disable typescript/no-explicit-any -- Kubernetes objects are open-ended JSON, which the sandbox passes through. */
export type Json = Record<string, any>;

export interface ApiResponse {
  status: number;
  body: Json;
}

/** Sends a request to a fake or real API server as a cluster admin. */
export type AdminClient = (method: string, path: string, body?: Json, contentType?: string) => Promise<ApiResponse>;

export const MERGE_PATCH = 'application/merge-patch+json';
export const STRATEGIC_MERGE_PATCH = 'application/strategic-merge-patch+json';

export function formatCollectionPath({ apiVersion, kind, metadata }: Json): string {
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
  const namespace = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${namespace}/${plural}`;
}

export const formatObjectPath = (object: Json): string => `${formatCollectionPath(object)}/${object.metadata.name}`;

/** Creates each object, or replaces it. */
export async function applyObjects(admin: AdminClient, objects: Json[]): Promise<void> {
  for (const object of objects) {
    let response = await admin('POST', formatCollectionPath(object), object);
    if (response.status === 409 && object.kind === 'Namespace') continue;
    if (response.status === 409) {
      // Some kinds, Lease among them, cannot be replaced without a resourceVersion.
      const { resourceVersion } = (await admin('GET', formatObjectPath(object))).body.metadata;
      response = await admin('PUT', formatObjectPath(object), {
        ...object,
        metadata: { ...object.metadata, resourceVersion },
      });
    }
    if (response.status >= 300) throw new Error(`Cannot apply ${formatObjectPath(object)}: ${response.body.message}`);
  }
}
