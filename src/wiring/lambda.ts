import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { Context } from 'aws-lambda';
import { getBaseOptions } from '../adapters/aws/client.ts';
import { createQueues } from '../adapters/aws/queues.ts';
import { getAbortSignal } from '../adapters/http/abort.ts';
import { createAsyncCache } from '../adapters/http/cache.ts';
import { configureProxy } from '../adapters/http/network.ts';
import type { Log } from '../app/reconcile/ports.ts';
import type { TriggerPorts } from '../app/service/ports.ts';
import { listScopes } from '../config/fleet.ts';
import { loadConfig } from '../config/load.ts';
import type { Scope } from '../domain/model/cluster.ts';
import { PRODUCT } from '../domain/model/settings.ts';
import { MINUTE_MS } from '../util/time.ts';
import { environment } from './environment.ts';
import { listConfiguredAccounts } from './organization.ts';

// Shorter than any sweep interval, so that each sweep sees the new accounts.
const ACCOUNTS_TTL_MS = 4 * MINUTE_MS;

export const logger = new Logger({ serviceName: PRODUCT });

const LEVELS = { error: 'error', warning: 'warn', info: 'info' } as const;

// Aborted work reports nothing: its calls fail because of the abort, and the log context may be a later invocation's.
export const log: Log = (severity, event, fields) => {
  if (!getAbortSignal()?.aborted) logger[LEVELS[severity]]({ message: event, event, ...fields });
};

export const metrics = new Metrics({ namespace: PRODUCT, serviceName: PRODUCT, singleMetric: true });

const addMetric: TriggerPorts['addMetric'] = (metricName, amount, dimensions = {}) => {
  if (getAbortSignal()?.aborted) return;
  for (const [name, value] of Object.entries(dimensions)) metrics.addDimension(name, value);
  metrics.addMetric(metricName, MetricUnit.Count, amount);
};

/** Creates a function's ports on its first invocation, whose context supplies the account and the region. */
export function memoizePorts<Ports>(createPorts: (serviceScope: Scope) => Ports): (context: Context) => Ports {
  let ports: Ports | undefined;
  return ({ invokedFunctionArn }) => {
    const [region = '', account = ''] = invokedFunctionArn.split(':').slice(3);
    return (ports ??= createPorts({ account, region }));
  };
}

/** Only a function that reaches clusters is in the VPC, from which a proxy is reachable. */
export function createTriggerPorts(serviceScope: Scope, { usesProxy = false } = {}): TriggerPorts {
  // Only the CLI has profiles.
  const config = { ...loadConfig(environment.getConfigFile()), profiles: undefined };
  const { proxy, organization } = config;
  if (proxy && usesProxy) configureProxy({ httpUrl: proxy.url, httpsUrl: proxy.url, noProxy: proxy.noProxy });
  const accounts = new Set(config.accounts ?? [serviceScope.account]);
  const regions = new Set(config.regions ?? [serviceScope.region]);
  const cacheScopes = createAsyncCache<Scope[]>(() => ACCOUNTS_TTL_MS);
  const loadScopes = async (): Promise<Scope[]> =>
    listScopes(
      {
        ...config,
        accounts: await listConfiguredAccounts(config, { ...getBaseOptions(), region: serviceScope.region }),
      },
      serviceScope,
    );
  return {
    config,
    listScopes: () => cacheScopes('', loadScopes),
    mayManage: ({ account, region }) => regions.has(region) && (organization !== undefined || accounts.has(account)),
    queues: createQueues(environment.getQueueUrls()),
    log,
    addMetric,
  };
}
