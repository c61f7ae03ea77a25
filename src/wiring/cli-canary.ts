import type { Identity } from '../adapters/aws/identity.ts';
import { createCanary } from '../app/reconcile/canary.ts';
import type { Canary } from '../app/reconcile/ports.ts';
import { createMemoryCanaryStore } from '../app/sync/memory-canary-store.ts';
import type { Config } from '../config/schema.ts';
import { createNotCheckedFinding, type Finding } from '../domain/model/outcome.ts';
import { PRODUCT } from '../domain/model/settings.ts';
import { InputError } from '../util/errors.ts';

export interface CliCanary {
  canary: Canary;
  /** A finding for each tag or digest whose state could not be read from a service that is configured. */
  findingsByImageKey: ReadonlyMap<string, Finding>;
}

/** The keys that have no effect on the CLI. */
const SERVICE_KEYS = [
  'alertTopicArn',
  'driftCheckMinutes',
  'eventBusName',
  'logRetentionDays',
  'operators',
  'proxy',
  'slackWebhookSecretArn',
  'vpc',
] satisfies (keyof Config)[];

/** The service's templates create the role with the default name. A role with another name can be the user's own. */
const usesServiceRole = ({ accounts, organization, roleName = PRODUCT }: Config): boolean =>
  (accounts ?? organization) !== undefined && roleName === PRODUCT;

const isServiceConfigured = (config: Config): boolean =>
  usesServiceRole(config) ||
  SERVICE_KEYS.some((key) => config[key] !== undefined) ||
  [...(config.gitHosts ?? []), ...(config.registries ?? [])].some(({ secretArn }) => secretArn !== undefined);

/** Distinguishes a service in another account or region from one that is not deployed yet. Its topic is in its region. */
const mayRunElsewhere = (config: Config, region: string): boolean =>
  usesServiceRole(config) || (config.alertTopicArn?.split(':')[3] ?? region) !== region;

/** A canary that starts from the table of the service in the caller's account and `region`, if the caller may read it. */
export function createCliCanary(config: Config, identity: Identity, region: string): CliCanary {
  const findingsByImageKey = new Map<string, Finding>();
  const store = createMemoryCanaryStore(async (imageKey) => {
    const addFinding = (cause: string): unknown =>
      findingsByImageKey.set(
        imageKey,
        createNotCheckedFinding(`The service's fleet-wide quarantines were not checked. ${cause}`),
      );

    // Loaded on demand: a fleet that is in sync never reads the table.
    const { readServiceCanaryState } = await import('../adapters/aws/table.ts');
    // With `profiles`, the caller need not have credentials of its own.
    const result = await readServiceCanaryState({ ...identity.getClientOptions(), region }, imageKey).catch(
      (error: unknown) =>
        error instanceof InputError ? { kind: 'denied' as const, message: error.message } : Promise.reject(error),
    );
    if (result.kind === 'read') return result.state;
    if (result.kind === 'denied' && isServiceConfigured(config))
      addFinding(`The caller needs dynamodb:GetItem on the table ${PRODUCT} in ${region}. ${result.message}`);
    if (result.kind === 'no-table' && mayRunElsewhere(config, region))
      addFinding(`The caller's account has no table ${PRODUCT} in ${region}. Use the service's account and region.`);
    return undefined;
  });
  // `sync` orders its clusters itself, so none needs a delay.
  const canary = createCanary({ store, getPriorityDelayMs: () => 0, getNowMs: () => Date.now() });
  return { canary, findingsByImageKey };
}
