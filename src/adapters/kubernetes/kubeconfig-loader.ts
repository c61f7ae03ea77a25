// Loads a kubeconfig. The library limits neither the files that it reads nor the output of an exec plugin.
import { type ChildProcess, execFile, type ExecFileOptions } from 'node:child_process';
import { dirname } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newContexts, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { CORE_SCHEMA, mergeTag } from 'js-yaml';
import * as z from 'zod';
import { createReadError, findOutputLimitError, InputError, MAX_OUTPUT_BYTES } from '../../util/errors.ts';
import { readFileWithLimit } from '../../util/files.ts';
import { parseYaml } from '../../util/yaml.ts';

const MAX_KUBECONFIG_BYTES = 4 * 2 ** 20;
const MAX_REFERENCED_BYTES = 2 ** 20;

// A kubeconfig often has incomplete entries that the context does not use.
const LOAD_OPTIONS = { onInvalidEntry: 'filter' } as const;

const kubeconfigSchema = z.looseObject({
  users: z.array(z.unknown()).catch([]),
  'current-context': z.string().catch(''),
});
const tokenFileUserSchema = z.looseObject({ user: z.looseObject({ 'token-file': z.string() }) });

/** The library reads the `token-file` of every user while it loads. As an `auth-provider`, the file is only named. */
function deferTokenFile(entry: unknown): unknown {
  const { data } = tokenFileUserSchema.safeParse(entry);
  if (!data) return entry;
  const { 'token-file': tokenFile, ...user } = data.user;
  return { ...data, user: { 'auth-provider': { name: 'tokenFile', config: { tokenFile } }, ...user } };
}

function spawnPlugin(command: string, args: string[] | undefined, options: ExecFileOptions): ChildProcess {
  const child = execFile(command, args, { ...options, maxBuffer: MAX_OUTPUT_BYTES }, (error) => {
    const limitError = findOutputLimitError(command, error);
    if (limitError) child.emit('error', limitError);
  });
  return child;
}

class BoundedKubeConfig extends KubeConfig {
  constructor() {
    super();
    // The library has no public option for the function that starts a plugin.
    Object.assign(this['execAuth'], { execFn: spawnPlugin });
  }

  override loadFromFile(file: string): void {
    const [document] = parseYaml(
      readFileWithLimit(file, MAX_KUBECONFIG_BYTES).toString(),
      file,
      CORE_SCHEMA.withTags(mergeTag),
    );
    // A validation error would quote the value, which can be a key.
    const { data } = kubeconfigSchema.safeParse(document?.value);
    if (!data) throw createReadError(file, 'expected a YAML mapping');
    this.loadFromOptions({
      clusters: newClusters(data.clusters, LOAD_OPTIONS),
      contexts: newContexts(data.contexts, LOAD_OPTIONS),
      users: newUsers(data.users.map(deferTokenFile), LOAD_OPTIONS),
      currentContext: data['current-context'],
    });
    this.makePathsAbsolute(dirname(file));
  }
}

/** Merges `files`. Without any, it loads the default kubeconfig. */
export function loadKubeconfig(files: string[]): KubeConfig {
  const config = new BoundedKubeConfig();
  try {
    if (files.length === 0) config.loadFromDefault();
    for (const [index, file] of files.entries()) {
      const part = index === 0 ? config : new BoundedKubeConfig();
      part.loadFromFile(file);
      if (part !== config) config.mergeConfig(part);
    }
  } catch (error) {
    throw error instanceof InputError ? error : createReadError('the kubeconfig', error);
  }
  return config;
}

/** Reads a certificate, a key or a token that a kubeconfig names. */
export const readReferencedFile = (file: string): Buffer => readFileWithLimit(file, MAX_REFERENCED_BYTES);

/** `user` with the content of each file in place of its path. */
export function inlineUserFiles({ certFile, keyFile, ...user }: User): User {
  const tokenFile: string | undefined = user.authProvider?.config?.tokenFile;
  return {
    ...user,
    ...(certFile && { certData: readReferencedFile(certFile).toString('base64') }),
    ...(keyFile && { keyData: readReferencedFile(keyFile).toString('base64') }),
    ...(tokenFile && { authProvider: undefined, token: user.token || readReferencedFile(tokenFile).toString().trim() }),
  };
}
