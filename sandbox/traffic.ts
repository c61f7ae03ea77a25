import type { HandlerResult, Request } from './server.ts';

/** One outbound call of the product. */
export interface Call {
  service: string;
  /** An AWS action, or a method and a resource such as `PATCH deployments`. */
  action: string;
  /** A function's name, `admin`, or `role` for any assumed role. */
  caller?: string;
  account?: string;
  region?: string;
  /** The ARN of the cluster that the call addresses. */
  cluster?: string;
  request: Request;
}

/** Returns its own response, or forwards the call with `proceed` and may replace the server's response. */
export type Interceptor = (call: Call, proceed: () => Promise<HandlerResult>) => HandlerResult | Promise<HandlerResult>;

export type Traffic = ReturnType<typeof createTraffic>;

/** Records every call, and injects faults into the calls that a test selects. */
export function createTraffic() {
  // `status` is the server's own, before any interceptor replaces it.
  const calls: (Call & { at: number; status?: number })[] = [];
  const interceptors = new Set<Interceptor>();
  const matchesFilter = (call: Call, filter: Partial<Call>) =>
    Object.entries(filter).every(([key, value]) => Reflect.get(call, key) === value);

  /** Returns a function that removes `interceptor`. */
  function intercept(interceptor: Interceptor): () => void {
    interceptors.add(interceptor);
    return () => void interceptors.delete(interceptor);
  }

  return {
    calls,
    intercept,
    listCalls: (filter: Partial<Call>) => calls.filter((call) => matchesFilter(call, filter)),

    injectFault(filter: Partial<Call>, response: HandlerResult, maxCount = Infinity) {
      let remainingCount = maxCount;
      return intercept((call, proceed) => (matchesFilter(call, filter) && remainingCount-- > 0 ? response : proceed()));
    },

    dispatchCall(call: Call, handleCall: () => HandlerResult | Promise<HandlerResult>): Promise<HandlerResult> {
      const record: (typeof calls)[number] = { ...call, at: Date.now() };
      calls.push(record);
      async function recordResponse(): Promise<HandlerResult> {
        const response = await handleCall();
        if (typeof response === 'object') record.status = response.status;
        return response;
      }
      const runInterceptors = async ([interceptor, ...rest]: Interceptor[]): Promise<HandlerResult> =>
        interceptor ? interceptor(call, () => runInterceptors(rest)) : recordResponse();
      return runInterceptors([...interceptors]);
    },
  };
}

export const RESET_CONNECTION: HandlerResult = (response) => response.socket?.destroy();
export const NO_RESPONSE: HandlerResult = () => {};
