import type { Registry } from '../../domain/model/settings.ts';

/** An identity token is an OAuth refresh token, which only a token service accepts. */
export type RegistryLogin =
  | { kind: 'password'; username: string; password: string }
  | { kind: 'identityToken'; token: string };

export interface RegistryAccess {
  configuredRegistries: Registry[];
  /** Called only after `host` has asked for credentials. Undefined for anonymous access. */
  getLogin: (host: string) => Promise<RegistryLogin | undefined>;
  /** A PEM bundle that is trusted for `host` and the hosts to which it redirects. */
  getCertificateAuthority: (host: string) => string | undefined;
}
