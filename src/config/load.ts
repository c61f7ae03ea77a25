import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { FAILSAFE_SCHEMA, mergeTag, nullCoreTag } from 'js-yaml';
import { PRODUCT } from '../domain/model/settings.ts';
import { InputError } from '../util/errors.ts';
import { readFileWithLimit } from '../util/files.ts';
import { parseYaml } from '../util/yaml.ts';
import { type Config, configSchema } from './schema.ts';

export const CONFIG_FILE = `${PRODUCT}.yaml`;
const MAX_BYTES = 2 ** 20;

const STRING_SCALAR_SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag, mergeTag);

/** Returns `explicitFile`, or else the default file if it exists. */
function findConfigFile(explicitFile?: string): string | undefined {
  // Ignoring a file with the wrong extension would silently turn its `mode: report` into `apply`.
  const misnamedFile = `${PRODUCT}.yml`;
  if (explicitFile !== undefined) return explicitFile;
  if (existsSync(CONFIG_FILE)) return CONFIG_FILE;
  if (existsSync(misnamedFile)) throw new InputError(`Rename ${misnamedFile} to ${CONFIG_FILE}.`);
  return undefined;
}

export function loadConfig(explicitFile?: string): Config {
  const file = findConfigFile(explicitFile);
  if (file === undefined) return {};
  const documents = parseYaml(legacyHookDecode(readFileWithLimit(file, MAX_BYTES)), file, STRING_SCALAR_SCHEMA);
  const [document, secondDocument] = documents.filter(({ value }) => value !== null && value !== '');
  secondDocument?.validate(
    configSchema.refine(() => false, 'expected one YAML document, found a second'),
    {},
  );
  const config = document?.validate(configSchema, document.value) ?? {};
  for (const registry of config.registries ?? []) registry.caFile &&= resolve(dirname(file), registry.caFile);
  return config;
}
