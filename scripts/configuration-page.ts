import * as z from 'zod';
import { configSchema, SERVICE_DEFAULTS, settingShapes } from '../src/config/schema.ts';
import { DEFAULT_SETTINGS, IMAGE_TAG, MODE_TAG, PRODUCT } from '../src/domain/model/settings.ts';
import { formatMarkdownTable } from './markdown.ts';

export const SCHEMA_FILE = `${PRODUCT}.schema.json`;

/** Describes the input form of the configuration, for editors. */
export const buildJsonSchema = () =>
  z.toJSONSchema(configSchema.meta({ title: `${PRODUCT}.yaml` }), { io: 'input', target: 'draft-7' });

const DEFAULTS = new Map<string, unknown>(
  Object.entries({ ...DEFAULT_SETTINGS, ...SERVICE_DEFAULTS, roleName: PRODUCT }),
);

function formatKeyTable(includesKey: (key: string) => boolean): string {
  const rows = Object.entries(configSchema.shape)
    .filter(([key]) => includesKey(key))
    .map(([key, schema]) => {
      const defaultValue = DEFAULTS.get(key);
      const defaultCell =
        defaultValue === undefined || defaultValue instanceof Object
          ? ''
          : `\`${JSON.stringify(defaultValue).replaceAll('"', '')}\``;
      return [`\`${key}\``, defaultCell, schema.unwrap().description ?? ''];
    });
  return formatMarkdownTable(['Key', 'Default', 'Meaning'], rows);
}

const isFleetKey = (key: string) =>
  ['accounts', 'organization', 'profiles', 'regions', 'roleName', 'overrides', 'gitHosts', 'registries'].includes(key);
const isClusterKey = (key: string) => key in settingShapes;

export const formatConfigurationPage = (): string => `# Configuration

One file, \`${PRODUCT}.yaml\`, serves the functions and the CLI. The CLI reads \`--config FILE\`, else the file that
\`EKS_AUTOSCALER_SYNC_CONFIG\` names, else the one in the current directory. Every key is optional; with no file, the fleet
is the caller's account and region.

\`\`\`yaml
# yaml-language-server: $schema=${SCHEMA_FILE}
accounts: ["111111111111", "222222222222"]
regions: [eu-west-1]
autoscalerRegistryURL: 111111111111.dkr.ecr.eu-west-1.amazonaws.com/mirror
overrides:
  - match: { account: "222222222222", name: "qa-*" }
    autoscalerImageTagOverride: qa-1_35
\`\`\`

The first line gives editors the JSON Schema, which is at the root of the repository and of the package.

Values are parsed as strings, so an unquoted account id keeps its leading zeros and \`1.30\` is never 1.3. An unknown or
repeated key is an error with its file and line: a misspelt \`mode\` must not mean \`apply\`.

## The fleet

${formatKeyTable(isFleetKey)}

A \`match\` takes any of \`account\`, \`region\` and \`name\`, and every given key must match. The last two are globs.

## For each cluster

These may also appear in an entry of \`overrides\`, where an empty value clears a registry, a tag, \`deployment\` or \`source\`.

${formatKeyTable(isClusterKey)}

## The deployed service

${formatKeyTable((key) => !isFleetKey(key) && !isClusterKey(key))}

## EKS cluster tags

A cluster's owner can pause or pin it without editing the file.

| Tag | Effect |
|---|---|
| \`${MODE_TAG}\` | \`report\` or \`off\`. It can only lower the mode |
| \`${IMAGE_TAG}\` | An image tag to use without discovery. It cannot name a registry, and \`autoscalerImageTagOverride\` takes precedence |
`;
