import * as z from 'zod';
import { ExternalError } from '../util/errors.ts';
import type { GitHost } from './git.ts';

export type GitCredentials = { kind: 'token'; token: string } | { kind: 'app'; appId: string; privateKey: string };

/** `hint` says where the credentials come from, or should, as a sentence. */
export type GetGitCredentials = (host: GitHost) => {
  hint: string;
  loadCredentials: () => Promise<GitCredentials | undefined>;
};

const tokenSchema = z
  .string()
  .trim()
  .regex(/^[\w.+/=~-]+$/)
  .transform((token) => ({ kind: 'token' as const, token }));

const secretSchema = z.union([
  z.object({ token: tokenSchema }).transform(({ token }) => token),
  z
    .object({
      appId: z.union([
        z
          .string()
          .trim()
          .regex(/^[\w.]+$/),
        z.int().transform(String),
      ]),
      privateKey: z.string(),
    })
    // The console's key and value editor turns a key's line breaks into spaces.
    .transform(({ appId, privateKey }) => ({
      kind: 'app' as const,
      appId,
      privateKey: privateKey
        .trim()
        .replace(/(-----[A-Z ]+-----)|(?:\s|\\n)+/g, (_, boundary?: string) => boundary ?? '\n'),
    })),
]);

function parseJsonObject(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `text` is a token, or JSON. The error does not quote it. */
export function parseGitCredentials(text: string, origin: string): GitCredentials {
  const credentials = tokenSchema.safeParse(text).data ?? secretSchema.safeParse(parseJsonObject(text)).data;
  if (credentials) return credentials;
  throw new ExternalError(
    'access-denied',
    `${origin} must hold a token, or JSON with \`token\`, or with \`appId\` and \`privateKey\`.`,
  );
}
