// AWS, a registry and any number of clusters, all on loopback, with the real bundles deployed into them.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { CONFIG_FILE } from '../src/config/load.ts';
import { startAws } from './aws/aws.ts';
import { SERVICE_SCOPE, buildCredentials } from './aws/principals.ts';
import { createCertificate } from './certificate.ts';
import { type CliOptions, runCli } from './cli.ts';
import type { Json } from './cluster/admin.ts';
import { MEASURED_TIMINGS, FAST_TIMINGS } from './cluster/autoscaler.ts';
import { startClusters, type SandboxContext } from './cluster/clusters.ts';
import { getBundleUrl, createLambda } from './lambda.ts';
import { createPoller, type DrainOptions } from './poller.ts';
import { startRegistry } from './registry.ts';
import { createTraffic } from './traffic.ts';

export interface SandboxOptions {
  /** Overrides for a configuration that only sets `discoveryRegistryURL` to the sandbox's registry. */
  config?: Json;
  /** Skips no idle time, and uses FAST_TIMINGS. The CLI and real API servers need it. */
  realTime?: boolean;
  /** Sets `bakeMinutes: 0`. It is the default with `realTime`, in which a bake would take its 10 minutes. */
  skipsBake?: boolean;
  region?: string;
  /** Replaces the built worker. */
  workerBundleUrl?: string;
}

export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;

export async function startSandbox({
  config,
  realTime = false,
  skipsBake = realTime,
  region = SERVICE_SCOPE.region,
  workerBundleUrl,
}: SandboxOptions = {}) {
  const stack = new AsyncDisposableStack();
  const directory = stack.adopt(mkdtempSync(join(tmpdir(), 'sandbox-')), (path) => rmSync(path, { recursive: true }));
  const traffic = createTraffic();
  const aws = stack.use(await startAws(traffic, (payload): Promise<Json> => lambda.invoke('backfill', payload)));
  const registry = stack.use(await startRegistry(traffic));
  const context: SandboxContext = { eksClusters: aws.eks.clusters, behaviours: {} };
  const clusters = stack.use(
    await startClusters(traffic, await createCertificate(), realTime ? FAST_TIMINGS : MEASURED_TIMINGS, context),
  );

  function buildAwsEnvironment(caller: string) {
    const { accessKeyId, secretAccessKey, sessionToken } = buildCredentials({
      account: SERVICE_SCOPE.account,
      name: caller,
    });
    return {
      AWS_ENDPOINT_URL: aws.url,
      AWS_REGION: region,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: sessionToken,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_CONFIG_FILE: join(directory, 'aws-config'),
      AWS_SHARED_CREDENTIALS_FILE: join(directory, 'aws-credentials'),
      SANDBOX_BLOCKED_HOSTS_FILE: process.env.SANDBOX_BLOCKED_HOSTS_FILE ?? '',
    };
  }

  /** Additional environment variables for the functions, such as a log level. */
  const functionVariables: Record<string, string> = {};
  const buildFunctionEnvironment = (name: string) => ({
    ...buildAwsEnvironment(name),
    EKS_AUTOSCALER_SYNC_CONFIG: join(directory, CONFIG_FILE),
    QUEUE_URL: aws.queues.getUrl('urgent'),
    SWEEP_QUEUE_URL: aws.queues.getUrl('sweep'),
    ...functionVariables,
  });
  const lambda = stack.use(
    createLambda((name) => ({
      env: buildFunctionEnvironment(name),
      bundleUrl: (name === 'worker' && workerBundleUrl) || getBundleUrl(name),
      functionArn: `arn:aws:lambda:${region}:${SERVICE_SCOPE.account}:function:${name}`,
    })),
  );
  const poller = createPoller(aws.queues, (event) => lambda.invoke('worker', event), realTime);

  const defaultSettings = { discoveryRegistryURL: registry.url, ...(skipsBake && { bakeMinutes: 0 }) };

  /** Deploys a configuration, as settings or as the text of the file. */
  async function configure(settings: Json | string = {}) {
    const yaml = typeof settings === 'string' ? settings : dump({ ...defaultSettings, ...settings });
    writeFileSync(join(directory, CONFIG_FILE), yaml);
    await lambda.kill();
  }
  await configure(config);

  /** Invokes a function and drains the queues. Returns the outcomes that were published meanwhile. */
  async function invokeAndDrain(
    name: 'on-eks-event' | 'drift-check' | 'backfill',
    event: unknown,
    options?: DrainOptions,
  ) {
    const outcomeCount = aws.outcomes.length;
    await lambda.invoke(name, event);
    await poller.drain(options);
    return aws.outcomes.slice(outcomeCount);
  }

  return {
    directory,
    traffic,
    aws,
    registry,
    lambda,
    context,
    behaviours: context.behaviours,
    functionVariables,
    buildFunctionEnvironment,
    buildAwsEnvironment,
    configure,
    addCluster: clusters.addCluster,
    drainQueues: poller.drain,
    workerErrors: poller.errors,
    sendEvent: (event: unknown, options?: DrainOptions) => invokeAndDrain('on-eks-event', event, options),
    runSweep: (options?: DrainOptions) => invokeAndDrain('drift-check', {}, options),
    runBackfill: (payload: Json, options?: DrainOptions) => invokeAndDrain('backfill', payload, options),
    listLogEvents: (event: string) => lambda.logs.filter((line) => line.event === event),
    /** Runs as the account's admin, in the directory of the configuration file. */
    runCli: (args: string[], { env, ...options }: CliOptions = {}) =>
      runCli(args, { cwd: directory, env: { ...buildAwsEnvironment('admin'), ...env }, ...options }),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
