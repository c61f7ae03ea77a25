// One endpoint for every AWS service that the product calls. The credential scope of the signature names the service.
import type { Outcome } from '../../src/domain/model/outcome.ts';
import { type HandlerResult, type Request, startServer } from '../server.ts';
import type { Traffic } from '../traffic.ts';
import { createEcr } from './ecr.ts';
import { createEks } from './eks.ts';
import { describeScalingGroups } from './node-groups.ts';
import { createOrganization } from './organization.ts';
import { parsePrincipal } from './principals.ts';
import { startQueues } from './queues.ts';
import { buildAwsError, buildFunctionError, buildOkResponse } from './responses.ts';
import { createSts } from './sts.ts';
import { startTable } from './table.ts';
import { createTopic } from './topic.ts';

export async function startAws(traffic: Traffic, invokeBackfill: (payload: unknown) => Promise<object>) {
  const stack = new AsyncDisposableStack();
  const [sts, eks, ecr, organization] = [createSts(), createEks(), createEcr(), createOrganization()];
  const queues = stack.use(await startQueues());
  const table = stack.use(await startTable());
  const topic = createTopic();
  /** The events published to EventBridge. */
  const outcomes: Outcome[] = [];

  /** The values in Secrets Manager, by ARN. */
  const secrets = new Map<string, string>();

  const getSecretValue = ({ SecretId }: { SecretId: string }) =>
    secrets.has(SecretId)
      ? buildOkResponse({ SecretString: secrets.get(SecretId) })
      : buildAwsError(400, 'ResourceNotFoundException');

  function putEvents({ Entries }: { Entries: { Detail: string }[] }) {
    outcomes.push(...Entries.map(({ Detail }) => JSON.parse(Detail)));
    return buildOkResponse({ FailedEntryCount: 0, Entries: Entries.map(() => ({ EventId: 'accepted' })) });
  }

  function routeRequest(request: Request): Promise<HandlerResult> {
    const scope = /Credential=([^,]+)/.exec(request.headers.authorization ?? '')?.[1] ?? '';
    const [accessKeyId = '', , region = '', service = ''] = scope.split('/');
    const caller = parsePrincipal(accessKeyId);
    const call = { service, caller: caller.name, account: caller.account, region, request };
    if (service === 'eks') {
      const { handleRequest, ...route } = eks.resolveRoute(request.url, { account: caller.account, region });
      return traffic.dispatchCall({ ...call, ...route }, handleRequest);
    }

    const form = new URLSearchParams(request.body);
    const action = request.headers['x-amz-target']?.toString().split('.')[1] ?? form.get('Action') ?? '';
    const handlersByService: Record<string, () => HandlerResult | Promise<HandlerResult>> = {
      sts: () => sts.handleRequest(form, caller),
      ecr: () => ecr.handleRequest(action, region, JSON.parse(request.body)),
      sqs: () => queues.handleRequest(action, JSON.parse(request.body)),
      lambda: () =>
        request.url.pathname.includes('/eks-autoscaler-sync-backfill/')
          ? invokeBackfill(JSON.parse(request.body)).then(buildOkResponse, buildFunctionError)
          : buildAwsError(404, 'ResourceNotFoundException'),
      autoscaling: () =>
        describeScalingGroups(
          eks.listClusters(call).flatMap(({ nodeGroups }) => nodeGroups),
          form,
        ),
      dynamodb: () => table.handleRequest(action, request.body),
      sns: () => topic.handleRequest(action, form),
      secretsmanager: () => getSecretValue(JSON.parse(request.body)),
      organizations: () => organization.handleRequest(JSON.parse(request.body)),
      events: () => putEvents(JSON.parse(request.body)),
    };
    return traffic.dispatchCall(
      { ...call, action },
      handlersByService[service] ?? (() => buildAwsError(400, 'UnknownOperationException')),
    );
  }

  const { url } = stack.use(await startServer(routeRequest));
  return {
    url,
    sts,
    eks,
    ecr,
    organization,
    queues,
    table,
    outcomes,
    topic,
    alerts: topic.alerts,
    secrets,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
