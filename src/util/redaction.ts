// Removes credentials from external text: pod logs, and server errors that echo a request.
// Every pattern runs in linear time, and also matches a credential that is cut off by the end of the text.

const REDACTED = '[redacted]';

// JSON encoders may escape these URL delimiters, once for each level of nesting.
const ESCAPED_DELIMITER = /\\{1,8}(?:\/|u00(2[6f]|3[ad]|40))/gi;

const URL_AFTER_SCHEME = /(?<=:\/\/)[^\s"]*[^\s"'\\>),.:;]/g;
const URL_PARTS = /^(?:(?<userinfo>.*)@(?!sha\d+:))?(?<host>[^/?#]*)(?<path>[^?#]*)(?<query>.*)$/;
const HOST_AND_PORT = /^(?:\[[^\]]*\]|[^:]*)(?::\d*)?$/;

// Kubernetes, OCI registry and EKS OIDC issuer paths hold generated names and digests, but no credentials.
const PUBLIC_PATH =
  /^\/(?:apis\/|api\/v1\/(?!.*hook)|v2\/(?=.*\/(?:manifests|blobs|tags)\/))[a-z\d./:_-]*$|^\/id\/[A-F\d]{32}$/;
const PUBLIC_QUERY_KEY =
  /^(?:limit|resourceVersion\w*|\w+Selector|timeout\w*|watch|allowWatchBookmarks|dryRun|fieldManager|scope|service)$/;

/** True if `text` has an alphanumeric run, other than an image digest, that is too long to be a word or a version. */
const hasRandomToken = (text: string): boolean =>
  text.split(/@sha\d+:[a-f\d]+|[^a-z\d]/i).some((run) => run.length >= (/\d/.test(run) ? 8 : 16));

/** Keeps the host of a URL. A webhook's path is a credential, as is any query value that is not known to be public. */
function redactUrl(url: string): string {
  const { userinfo, host = '', path = '', query = '' } = URL_PARTS.exec(url)?.groups ?? {};
  // `user:password` that is cut off before its `@` parses as a host with an invalid port.
  if (userinfo === undefined && !HOST_AND_PORT.test(host)) return REDACTED;
  const isSecretPath =
    path.length > 1 && !PUBLIC_PATH.test(path) && (/hook/i.test(host + path) || hasRandomToken(path));
  const redactedQuery = query.replace(/(?<=[?#&])[^&]+/g, (parameter) => {
    const key = /^[\w.-]{1,32}(?==[^=])/.exec(parameter)?.[0];
    if (key === undefined) return REDACTED;
    return PUBLIC_QUERY_KEY.test(key) ? parameter : `${key}=${REDACTED}`;
  });
  return `${userinfo === undefined ? '' : `${REDACTED}@`}${host}${isSecretPath ? `/${REDACTED}` : path}${redactedQuery}`;
}

const QUOTE = String.raw`\\{0,7}["']`;
const PASSWORD_KEY =
  'pass(?:word|wd|phrase)|(?:api|access|secret|private)[-_]?key|(?:security|session)[-_]?token|cookie';
// These also end ordinary phrases, as in "failed to get token: connection refused". `:secret:` is part of an ARN.
const AMBIGUOUS_KEY = String.raw`token|(?<!:)secret|signature|authorization|\bauth|\bpwd`;
const SECRET_KEY = `(?:${PASSWORD_KEY}|${AMBIGUOUS_KEY})`;
const AUTH_SCHEME = '(?:(?:basic|bearer|token|negotiate|ntlm) )?';

const QUOTED_VALUE = new RegExp(String.raw`(${SECRET_KEY}(?:${QUOTE})? ?[:=] ?\[?(${QUOTE})).*?((?<!\\)\2|$)`, 'gi');

/** The first group of each pattern is kept, and the rest of its match is redacted. */
const SECRET_PATTERNS = [
  // Unquoted values: `key=value`, Go's `Key:value`, YAML's `key: value`, and `--key value`.
  new RegExp(String.raw`(${SECRET_KEY}(?: ?= ?|:)(?!\[?${QUOTE})\[?${AUTH_SCHEME})[^\s"]+`, 'gi'),
  new RegExp(String.raw`((?:${PASSWORD_KEY}): |--[\w-]{0,40}${SECRET_KEY} )(?!${QUOTE})[^\s"]+`, 'gi'),
  new RegExp(String.raw`((?:${AMBIGUOUS_KEY}): ${AUTH_SCHEME})(?=[\w+/.-]{0,64}\d|[\w+/]{32})[\w+/.=~-]{8,}`, 'gi'),
  // Authentication schemes, but not "invalid bearer token" or "no basic auth credentials".
  /(bearer )(?!(?:token|realm)(?![\w+/-]|\.\w))[^\s"',\\]+/gi,
  /((?:Basic|basic|BASIC) )(?!realm=|[A-Z]?[a-z]+(?![\w+/=]))[\w+/=-]+/g,
  // `user:password@host` with no scheme, but not an image's `name:tag@digest` or the user of an RBAC denial.
  /((?<![\w.:/%+-]|User \\{0,7}")[\w.%+-]{1,64}:)[^\s"':/]{1,128}(?=@(?!sha\d+:))/g,
  // Go's URL parser reports the start of a password that contains a slash as the port.
  /(invalid port \\{0,7}":)(?!\d)[^"\\]+/g,
  // Formats that identify themselves: EKS tokens, JWTs, GitHub, GitLab and Slack tokens, and PEM keys.
  /()(?:k8s-aws-v1\.|eyJ|gh[opsur]_|github_pat_|glpat-|xox[a-z]-)[\w.-]{8,}/g,
  /(PRIVATE KEY-----).+/g,
  // Mixed-case base64 with no key, from the length of an AWS secret access key.
  /()(?<![\w+/:.-])(?=.{0,39}[A-Z])(?=[A-Za-z/]{0,39}[\d+])[A-Za-z\d+/]{40,}={0,2}(?![\w+/-]|\.\w)/g,
];

// A password may contain a space, at which URL_AFTER_SCHEME would stop.
const USERINFO_WITH_SPACE = /(?<=:\/\/)[\w.%+-]{1,64}:(?!\d+\b)[^"]{1,128}(?=@(?!sha\d+:))/g;

/** Replaces each credential in `line` with `[redacted]`. Whitespace in `line` must be single spaces. */
export function redactCredentials(line: string): string {
  const withoutUrlSecrets = line
    .replace(ESCAPED_DELIMITER, (_, hex = '2f') => String.fromCharCode(Number.parseInt(hex, 16)))
    .replace(USERINFO_WITH_SPACE, REDACTED)
    .replace(URL_AFTER_SCHEME, redactUrl);
  return SECRET_PATTERNS.reduce(
    (text, pattern) => text.replace(pattern, `$1${REDACTED}`),
    withoutUrlSecrets.replace(QUOTED_VALUE, `$1${REDACTED}$3`),
  );
}
