import * as z from 'zod';
import { ACCOUNT_PATTERN, getPartition, REGION_PATTERN } from '../domain/model/cluster.ts';
import { FINDINGS } from '../domain/model/findings.ts';
import { TAG_PATTERN } from '../domain/model/image.ts';
import { MODES, type Registry } from '../domain/model/settings.ts';
import { parseRelease, formatMinor } from '../domain/model/version.ts';
import { KNOWN_BAD } from '../domain/releases/releases.ts';
import { getKeys } from '../util/objects.ts';
import { findRepositoryError, gitHostSchema, sourceSchema } from './git.ts';
import { maintenanceWindowSchema } from './maintenance-windows.ts';
import { createListSchema, createPatternSchema, secretArnSchema } from './values.ts';

// Every scalar is parsed as a string, which preserves `012345678901` and `1.30`. The `meta` calls make the JSON Schema
// accept numbers and booleans, because editors parse them as such.
const NUMERIC_META = { type: ['string', 'number'] };
const booleanSchema = z.stringbool({ error: 'expected true or false' }).meta({ type: 'boolean' });
const numberSchema = z.number({ error: 'expected a number' });
const coerceNumber = (schema: z.ZodNumber) =>
  z.preprocess((input) => (typeof input === 'string' ? Number(input) : input), schema);

const accountSchema = createPatternSchema(ACCOUNT_PATTERN, 'an account id of 12 digits').meta(NUMERIC_META);
export const regionSchema = createPatternSchema(REGION_PATTERN, 'a region such as eu-west-1');
const globSchema = z.string().trim().min(1).max(200);

const REGISTRY_PATTERN =
  /^(?:(https?|oci|docker):\/\/)?((?:[a-z\d][a-z\d.-]*|\[[\da-f:]+\])(?::\d{1,5})?(?:\/[a-z\d][\w.-]*)*)\/*$/i;

export const registrySchema = createPatternSchema(
  REGISTRY_PATTERN,
  'a registry host with an optional prefix, such as mirror.example.com/k8s',
)
  .refine((url) => !/\/autoscaling\/cluster-autoscaler\/*$/.test(url), 'leave out /autoscaling/cluster-autoscaler')
  .transform((url): Registry => {
    const [, scheme, location = ''] = REGISTRY_PATTERN.exec(url.toLowerCase()) ?? [];
    return { location, scheme: scheme === 'http' || scheme === 'https' ? scheme : undefined };
  });

export const tagSchema = createPatternSchema(TAG_PATTERN, 'an image tag such as v1.35.0').meta(NUMERIC_META);

/** An empty value clears the value of an earlier layer. */
const createClearableSchema = <Value extends z.ZodType>(value: Value) =>
  z.preprocess((input) => (input === '' || input === null ? undefined : input), value.optional());

const fallbackTagsSchema = z
  .record(createPatternSchema(/^v?1\.\d{2,3}$/, 'a Kubernetes minor such as 1.35'), z.string())
  .transform((tags) => Object.fromEntries(Object.entries(tags).map(([minor, tag]) => [minor.replace('v', ''), tag])))
  .superRefine((tags, context) => {
    for (const [minor, tag] of Object.entries(tags)) {
      const fault = KNOWN_BAD.get(tag);
      if (fault || formatMinor(parseRelease(tag)?.minor ?? 0) !== minor) {
        const message = fault ? `${tag} ${fault}` : `expected a release of that minor, such as v${minor}.0`;
        context.addIssue({ code: 'custom', path: [minor], message });
      }
    }
  });

const deploymentSchema = createPatternSchema(/^[a-z\d-]+\/[a-z\d][a-z\d.-]*$/, 'NAMESPACE/NAME').transform(
  (namespacedName) => {
    const [namespace = '', name = ''] = namespacedName.split('/');
    return { namespace, name };
  },
);

export const settingShapes = {
  mode: z.enum(MODES).describe('`apply` patches the image, `report` only reports drift, and `off` skips the cluster.'),
  autoscalerRegistryURL: createClearableSchema(registrySchema).describe(
    "Use `<this>/autoscaling/cluster-autoscaler` instead of the Deployment's current repository.",
  ),
  discoveryRegistryURL: createClearableSchema(registrySchema).describe(
    'Discover tags and digests in `<this>/autoscaling/cluster-autoscaler` instead of the pull repository.',
  ),
  autoscalerImageTagOverride: createClearableSchema(tagSchema).describe('Use this tag, and skip tag discovery.'),
  fallbackTags: fallbackTagsSchema.describe('Replaces or adds bundled tags, by minor: `{ 1.35: v1.35.2 }`.'),
  followPatches: booleanSchema.describe("Let sweeps update to newer patch releases of the cluster's minor."),
  deployment: createClearableSchema(deploymentSchema).describe(
    '`NAMESPACE/NAME` of the autoscaler, instead of a search.',
  ),
  rolloutTimeoutSeconds: coerceNumber(numberSchema.positive().max(1e9)).describe(
    'A hard limit on verification, counted from the start of the new container. By default 300, or 600 while the pod initializes with no error in its log.',
  ),
  bakeMinutes: coerceNumber(numberSchema.min(0).max(240)).describe(
    'How long a verified image is monitored before it counts toward the canary. 0 disables the bake.',
  ),
  rollback: booleanSchema.describe('Restore the previous image if a rollout fails.'),
  ignoreFindings: createListSchema(z.enum(getKeys(FINDINGS))).describe(
    'Codes of findings that are shown as information and block nothing.',
  ),
  allowGitOpsWrites: booleanSchema.describe('Patch even if Argo CD, Flux or another controller owns the Deployment.'),
  source: createClearableSchema(sourceSchema).describe(
    'The `repository`, `path` and `branch` that declare the autoscaler, for pull requests. `path` takes `{name}`, `{account}` and `{region}`.',
  ),
  maintenanceWindows: createListSchema(maintenanceWindowSchema).describe(
    'When an image may be patched. Each has a `start` and an `end`, the `days` of the start (default: all) and a `timeZone` (default: UTC).',
  ),
  canary: booleanSchema.describe('Prefer this cluster as the canary for an image that no cluster has verified.'),
  audit: booleanSchema.describe('Add the findings of `audit` to the outcomes of sweeps, at most daily.'),
};

const matchSchema = z
  .strictObject({
    account: accountSchema.optional(),
    region: globSchema.optional(),
    name: globSchema.meta(NUMERIC_META).optional(),
  })
  .describe('Every key given must match. `region` and `name` are globs.');

const overrideSchema = z.strictObject(settingShapes).partial().extend({ match: matchSchema });

const RETENTION_DAYS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
];

export const configSchema = z
  .strictObject({
    accounts: z.array(accountSchema).min(1).describe("The accounts to manage. By default, the caller's."),
    organization: z
      .preprocess(
        (input) => input ?? {},
        z.strictObject({
          units: z
            .array(createPatternSchema(/^ou-[a-z\d]+-[a-z\d]+$/, "an organizational unit's id"))
            .min(1)
            .optional(),
        }),
      )
      .describe('Instead of `accounts`: every active account of the organization, or of its `units`.'),
    profiles: z
      .record(createPatternSchema(ACCOUNT_PATTERN, 'an account id of 12 digits'), z.string().trim().min(1))
      .describe('For the CLI: the AWS profile of each account, which it uses instead of the access role.'),
    regions: z
      .array(regionSchema)
      .min(1)
      .refine(
        (regions) => new Set(regions.map((region) => getPartition(region).name)).size < 2,
        'expected regions of one partition',
      )
      .describe("The regions to manage, all in one partition. By default, the caller's."),
    roleName: createPatternSchema(/^[\w+=,.@-]{1,64}$/, "an IAM role's name, not its ARN").describe(
      "The role assumed in each account, and the Kubernetes group's name.",
    ),
    ...settingShapes,
    overrides: createListSchema(overrideSchema).describe(
      'Per-cluster settings for the clusters that `match`. Later entries take precedence.',
    ),
    gitHosts: createListSchema(gitHostSchema).describe(
      "Each Git host's `url`, its `provider` (`github`, `gitlab` or `gitea`), and the `secretArn` of the service's credentials. github.com and gitlab.com need an entry only for `secretArn`.",
    ),
    registries: createListSchema(
      z.strictObject({
        host: createPatternSchema(/^(?:https?:\/\/)?[\w.:[\]-]+\/?$/, 'a host such as harbor.example.com').transform(
          (host) => host.replace(/^\w+:\/\/|\/$/g, '').toLowerCase(),
        ),
        secretArn: secretArnSchema.optional(),
        caFile: createPatternSchema(/^[^/]/, 'a path relative to this file').optional(),
      }),
    ).describe(
      "Each private registry's `host`, the `secretArn` of the service's login, and the `caFile` of its certificate authority, relative to this file.",
    ),

    proxy: z
      .strictObject({
        url: createPatternSchema(/^https?:\/\/[^\s/]+\/?$/, 'a URL such as http://proxy.example.com:3128'),
        noProxy: createListSchema(createPatternSchema(/^[^\s,]+$/, 'a host, a domain or a CIDR block')).default([]),
      })
      .describe(
        'The `url` of an HTTP proxy, and the `noProxy` hosts that bypass it. The CLI reads `HTTPS_PROXY` instead.',
      ),
    slackWebhookSecretArn: secretArnSchema.describe("A secret that holds a Slack incoming webhook's URL, for alerts."),
    driftCheckMinutes: coerceNumber(numberSchema.int().min(5).max(1440)).describe(
      'The interval between sweeps, which reconcile every cluster.',
    ),
    logRetentionDays: coerceNumber(numberSchema)
      .refine((days) => RETENTION_DAYS.includes(days), `expected one of ${RETENTION_DAYS.join(', ')}`)
      .describe("How long the functions' logs are kept."),
    eventBusName: createPatternSchema(/^[\w./-]{1,256}$/, "an event bus's name").describe(
      'The bus that receives outcome events.',
    ),
    alertTopicArn: createPatternSchema(
      /^arn:[\w-]+:sns:[\w-]+:\d{12}:[\w-]{1,256}$/,
      "a standard SNS topic's ARN",
    ).describe("An SNS topic in the service's region that receives readable alerts and the alarms."),
    operators: createListSchema(
      createPatternSchema(/^arn:[\w-]+:iam::\d{12}:(?:role|user)\/[\w+=,.@/-]+$/, "an IAM role's or user's ARN"),
    ).describe("IAM roles or users that may assume the role in the service's own account, to run the CLI."),
    vpc: z
      .strictObject({
        subnetIds: z.array(createPatternSchema(/^subnet-[\da-f]+$/, 'a subnet id')).min(1),
        securityGroupIds: z.array(createPatternSchema(/^sg-[\da-f]+$/, 'a security group id')).min(1),
      })
      .describe('`subnetIds` and `securityGroupIds` for the functions that reach clusters.'),
  })
  .partial()
  .refine(({ accounts, organization }) => !accounts || !organization, {
    path: ['organization'],
    message: 'expected either this or `accounts`',
  })
  .superRefine(
    ({ gitHosts, source, overrides = [] }, context) => {
      const sources = [
        { path: [], source },
        ...overrides.map((override, index) => ({ path: ['overrides', index], source: override.source })),
      ];
      for (const entry of sources) {
        const message = entry.source && findRepositoryError(gitHosts, entry.source);
        if (message) context.addIssue({ code: 'custom', path: [...entry.path, 'source', 'repository'], message });
      }
    },
    { when: ({ issues }) => issues.length === 0 },
  );

export type Config = z.output<typeof configSchema>;

export const SERVICE_DEFAULTS = { driftCheckMinutes: 60, logRetentionDays: 30, eventBusName: 'default' };
