import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import * as z from 'zod';
import { ExternalError } from '../../util/errors.ts';
import { formatExcerpt } from '../../util/text.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { validateJson } from '../../util/validation.ts';
import { callAws, type ClientOptions, createRequestHandler, ignoreNotFound } from './client.ts';

const functionErrorSchema = z.object({ errorMessage: z.string() });

/** Invokes a Lambda function synchronously. Returns undefined if it does not exist. */
export async function invokeFunction<Result>(
  options: ClientOptions & { region: string },
  FunctionName: string,
  payload: object,
  schema: z.ZodType<Result>,
): Promise<Result | undefined> {
  // The connection may be idle for the 15 minutes of an invocation, and a retry would invoke the function twice.
  const requestHandler = createRequestHandler({ requestTimeout: 16 * MINUTE_MS });
  const client = new LambdaClient({ ...options, requestHandler, maxAttempts: 1 });
  const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(payload) });
  const response = await callAws('lambda:InvokeFunction', () => client.send(command).catch(ignoreNotFound));
  if (!response) return undefined;

  const body = response.Payload?.transformToString() ?? '';
  const errorPrefix = `${FunctionName} gave an unexpected result. Is this CLI of the service's release?`;
  if (!response.FunctionError) return validateJson(schema, body, errorPrefix);
  throw new ExternalError(
    'api-error',
    `${FunctionName} failed: ${formatExcerpt(validateJson(functionErrorSchema, body, errorPrefix).errorMessage, 2000)}`,
  );
}
