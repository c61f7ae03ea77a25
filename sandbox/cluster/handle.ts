import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import {
  type AdminClient,
  applyObjects,
  type Json,
  MERGE_PATCH,
  formatObjectPath,
  STRATEGIC_MERGE_PATCH,
} from './admin.ts';
import { findAutoscalerContainer, RESTART_ANNOTATION } from './autoscaler.ts';
import { buildAutoscalerDeployment, resolveImage, type InstallOptions } from './install.ts';

export const parseManifests = (yaml: string): Json[] => loadAll(yaml).filter((document) => document instanceof Object);

/** The objects of the enrolment manifest that users apply. */
export const SHIPPED_ENROLMENT = parseManifests(
  readFileSync(new URL('../../infra/cluster/enrol.yaml', import.meta.url), 'utf8'),
);

/** The operations of an operator with kubectl, on a fake or real cluster. */
export function createClusterHandle(admin: AdminClient, install: InstallOptions) {
  const path = formatObjectPath(buildAutoscalerDeployment(install));
  const getDeployment = async () => (await admin('GET', path)).body;
  const getContainer = async () => findAutoscalerContainer((await getDeployment()).spec.template) ?? {};
  const patch = (changes: Json) => admin('PATCH', path, changes, STRATEGIC_MERGE_PATCH);
  const patchContainer = async (changes: Json) =>
    patch({ spec: { template: { spec: { containers: [{ name: (await getContainer()).name, ...changes }] } } } });
  const podsPath = path.replace(/^\/apis\/apps(.*)\/deployments\/.*/, '/api$1/pods');
  const listPods = async (): Promise<Json[]> =>
    (await admin('GET', podsPath)).body.items.filter(findAutoscalerContainer);

  /** Deletes the autoscaler's pods, as a node drain does. */
  async function evictPods(): Promise<void> {
    for (const { metadata } of await listPods()) await admin('DELETE', `${podsPath}/${metadata.name}`);
  }

  /** Makes each running autoscaler container exit once with "lost master". */
  async function restartContainers(): Promise<void> {
    const changes = { metadata: { annotations: { [RESTART_ANNOTATION]: randomUUID() } } };
    for (const { metadata } of await listPods())
      await admin('PATCH', `${podsPath}/${metadata.name}`, changes, MERGE_PATCH);
  }

  return {
    listPods,
    evictPods,
    restartContainers,
    admin,
    path,
    getDeployment,
    patch,
    patchContainer,
    apply: (objects: Json[]) => applyObjects(admin, objects),
    getImage: async (): Promise<string> => (await getContainer()).image,
    setImage: (image: string) => patchContainer({ image: resolveImage(image) }),
  };
}
