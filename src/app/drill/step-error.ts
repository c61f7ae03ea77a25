/** Terminates the current step, and therefore the drill. */
export class DrillStepError extends Error {
  readonly result: 'failed' | 'inconclusive';
  readonly fix?: string;

  constructor(result: DrillStepError['result'], message: string, fix?: string) {
    super(message);
    this.result = result;
    this.fix = fix;
  }
}

export const createFailedError = (message: string, fix?: string): DrillStepError =>
  new DrillStepError('failed', message, fix);

export const createInconclusiveError = (message: string, fix?: string): DrillStepError =>
  new DrillStepError('inconclusive', message, fix);
