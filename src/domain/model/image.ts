export interface Image {
  /** As written, with its registry host where it has one. */
  repository: string;
  tag?: string;
  digest?: string;
}

export const TAG_PATTERN = /^\w[\w.-]{0,127}$/;
export const DIGEST_PATTERN = /^sha(?:256:[a-f\d]{64}|512:[a-f\d]{128})$/;

export function parseImage(reference: string): Image {
  const [name = '', digest] = reference.split('@');
  const colonIndex = name.lastIndexOf(':');
  // A colon before the last slash belongs to the registry's port.
  if (colonIndex <= name.lastIndexOf('/')) return { repository: name, digest };
  return { repository: name.slice(0, colonIndex), tag: name.slice(colonIndex + 1), digest };
}

export const formatImage = ({ repository, tag, digest }: Image): string =>
  `${repository}${tag === undefined ? '' : `:${tag}`}${digest === undefined ? '' : `@${digest}`}`;

/** Splits `repository` as container runtimes do: the default host is Docker Hub. */
export function splitRepository(repository: string): { host: string; path: string } {
  const [first = '', ...rest] = repository.split('/');
  const hasHost = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  return hasHost ? { host: first, path: rest.join('/') } : { host: 'docker.io', path: repository };
}
