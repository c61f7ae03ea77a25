import type { Response } from '../server.ts';

export const buildOkResponse = (body: object): Response => ({ status: 200, body });

export const buildAwsError = (status: number, type: string, message = type): Response => ({
  status,
  headers: { 'x-amzn-errortype': type },
  body: { __type: type, message },
});

const buildXmlResponse = (status: number, body: string): Response => ({
  status,
  headers: { 'content-type': 'text/xml' },
  body,
});

/** For the services that use the query protocol: STS, SNS and Auto Scaling. */
export const buildQueryResult = (action: string, result: string): Response =>
  buildXmlResponse(200, `<${action}Response><${action}Result>${result}</${action}Result></${action}Response>`);

export const buildQueryError = (status: number, code: string, message = code): Response =>
  buildXmlResponse(
    status,
    `<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`,
  );

/** Returns the page of `items` that starts at `token`, and the token of the next page. */
export function getPage<Item>(items: Item[], token: string | null | undefined, pageSize: number) {
  const startIndex = Number(token ?? 0);
  return {
    page: items.slice(startIndex, startIndex + pageSize),
    nextToken: startIndex + pageSize < items.length ? String(startIndex + pageSize) : undefined,
  };
}

export const buildFunctionError = ({ message }: Error): Response => ({
  status: 200,
  headers: { 'x-amz-function-error': 'Unhandled' },
  body: { errorMessage: message.replace(/^\w+: /, '') },
});
