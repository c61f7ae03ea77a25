// The osls plugin that provides the region and the `infra:` variables of serverless.yml.
import { existsSync } from 'node:fs';
import { CONFIG_FILE } from '../src/config/load.ts';
import { InputError } from '../src/util/errors.ts';
import { selectAwsTarget } from './aws-target.ts';
import { assertDeployable, listPackagedFiles, loadServiceConfig, type ServiceConfig } from './deployment.ts';
import { apiCallPattern, nativeEventPattern } from './event-patterns.ts';
import { WORKER_TIMEOUT_SECONDS } from './queues.ts';
import { buildStack } from './stack.ts';

interface Osls {
  classes: { Error: new (message: string) => Error };
  configSchemaHandler: { schema: { definitions: { awsLambdaRuntime: { enum: string[] } } } };
  extendConfiguration: (path: string[], value: unknown) => void;
}

interface Flags {
  region?: string;
  'aws-profile'?: string;
}

const buildVariables = (config: ServiceConfig): Record<string, unknown> => ({
  apiCallPattern,
  nativeEventPattern,
  driftCheckRate: `rate(${config.driftCheckMinutes} minutes)`,
  packagePatterns: ['!**', 'dist/functions/**', CONFIG_FILE, ...listPackagedFiles(config)],
  logRetentionDays: config.logRetentionDays,
  vpc: config.vpc ?? null,
  workerTimeoutSeconds: WORKER_TIMEOUT_SECONDS,
  resources: buildStack(config),
});

export default class InfraPlugin {
  readonly #osls: Osls;
  readonly #flags: Flags;
  #variables: Record<string, unknown> = {};

  readonly configurationVariablesSources = {
    // Returns a clone, because osls mutates resolved values.
    infra: { resolve: ({ address }: { address: string }) => ({ value: structuredClone(this.#variables[address]) }) },
  };

  readonly hooks = {
    // Without this check, osls would deploy a zip that contains no handlers.
    'before:package:createDeploymentArtifacts': () => {
      if (!existsSync('dist/functions'))
        throw new this.#osls.classes.Error('The directory dist/functions does not exist. Run: npm run build');
    },
  };

  constructor(osls: Osls, flags: Flags) {
    this.#osls = osls;
    this.#flags = flags;
    // The schema of osls 4.3 ends at nodejs24.x.
    osls.configSchemaHandler.schema.definitions.awsLambdaRuntime.enum.push('nodejs26.x');
  }

  /** Runs before any command, and so before any call to AWS. */
  async asyncInit() {
    try {
      const config = loadServiceConfig();
      const region = await selectAwsTarget({ region: this.#flags.region, profile: this.#flags['aws-profile'] });
      assertDeployable(config, region);
      this.#variables = buildVariables(config);
      this.#osls.extendConfiguration(['provider', 'region'], region);
    } catch (error) {
      // osls prints any other class of error with a stack trace.
      throw error instanceof InputError ? new this.#osls.classes.Error(error.message) : error;
    }
  }
}
