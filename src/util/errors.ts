export type ExternalErrorReason = 'access-denied' | 'unreachable' | 'cluster-not-found' | 'throttled' | 'api-error';

/** Invalid input from a user or an event. It is never retried. */
export class InputError extends Error {
  override name = 'InputError';
}

/** A call to an external system failed. It is reported as a `failed` outcome. */
export class ExternalError extends Error {
  override name = 'ExternalError';
  readonly reason: ExternalErrorReason;
  /** True if the error is transient. */
  readonly retryable: boolean;

  constructor(reason: ExternalErrorReason, message: string, { retryable = false } = {}) {
    super(message);
    this.reason = reason;
    this.retryable = retryable;
  }
}

/** A write that lost a race with another. The caller reads the state again. */
export class ConflictError extends ExternalError {
  constructor(message: string) {
    super('api-error', message, { retryable: true });
  }
}

export const getErrorMessage = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Returns an `ExternalError` from `call` instead of throwing it. Any other error is rethrown. */
export async function catchExternalError<Result>(call: () => Promise<Result>): Promise<Result | ExternalError> {
  try {
    return await call();
  } catch (error) {
    if (error instanceof ExternalError) return error;
    throw error;
  }
}

export const createSizeLimitError = (maxBytes: number): Error =>
  new Error(
    `larger than the limit of ${maxBytes < 2 ** 20 ? `${maxBytes / 2 ** 10} KiB` : `${maxBytes / 2 ** 20} MiB`}`,
  );

/** The `maxBuffer` of a program that prints credentials. */
export const MAX_OUTPUT_BYTES = 2 ** 20;

/** Undefined unless `error`, from `execFile`, says that `program` exceeded `MAX_OUTPUT_BYTES`. */
export const findOutputLimitError = (program: string, error: { code?: unknown } | null): Error | undefined =>
  error?.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER'
    ? new Error(`the output of ${program} is ${createSizeLimitError(MAX_OUTPUT_BYTES).message}`)
    : undefined;

/** Strips the error code and the system call from the message of `cause`. */
export const createReadError = (file: string, cause: unknown): InputError =>
  new InputError(`Cannot read ${file}: ${getErrorMessage(cause).replace(/^E[A-Z]+: |, \w+(?: '.*')?$/g, '')}`);
