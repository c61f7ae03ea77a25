import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Json } from './admin.ts';

export type Store = ReturnType<typeof createStore>;

/** The fake API server's etcd: objects by resource, with the metadata that a server maintains. */
export function createStore(getTime: () => number) {
  const resources = new Map<string, Map<string, Json>>();
  let revision = 0;
  const formatKey = ({ namespace = '', name }: Json) => `${namespace}/${name}`;
  const getCollection = (resource: string) =>
    resources.get(resource) ?? resources.set(resource, new Map()).get(resource)!;

  return {
    getTime,
    get: (resource: string, objectRef: Json) => getCollection(resource).get(formatKey(objectRef)),
    remove: (resource: string, objectRef: Json) => getCollection(resource).delete(formatKey(objectRef)),
    list: (resource: string, namespace?: string) =>
      [...getCollection(resource).values()].filter(
        ({ metadata }) => namespace === undefined || metadata.namespace === namespace,
      ),

    put(resource: string, object: Json): Json {
      const current = getCollection(resource).get(formatKey(object.metadata));
      const {
        uid = randomUUID(),
        creationTimestamp = new Date(getTime()).toISOString(),
        generation = 0,
        resourceVersion,
      } = current?.metadata ?? {};
      const updated: Json = {
        ...object,
        metadata: { ...object.metadata, uid, creationTimestamp, generation, resourceVersion },
      };
      if (current && isDeepStrictEqual(current, updated)) return current;

      // A Deployment's annotations count towards its generation too.
      const getGenerationFields = (version?: Json) => [version?.spec, version?.metadata.annotations];
      updated.metadata.generation += Number(
        !current || !isDeepStrictEqual(getGenerationFields(current), getGenerationFields(updated)),
      );
      updated.metadata.resourceVersion = String(++revision);
      getCollection(resource).set(formatKey(updated.metadata), updated);
      return updated;
    },
  };
}
