import { loadOnFirstCall } from './lazy.ts';

export const readSecret = loadOnFirstCall(async () => (await import('../adapters/aws/secrets.ts')).readSecret);
