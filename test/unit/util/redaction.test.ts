import { describe, expect, test } from 'vitest';
import { extractErrorLines } from '../../../src/domain/autoscaler/pod-log.ts';
import { redactCredentials } from '../../../src/util/redaction.ts';
import { formatExcerpt } from '../../../src/util/text.ts';

// All values are invented. The AWS key and the JWT are assembled, so that secret scanners do not report them.
const SECRET = 'Zq7Xw9Kv2Jm4';
const AWS_SECRET_KEY = ['Zq7Xw9Kv2Jm4/Rt5Yb8N', 'c3+Hd6Lf1Gp0SaUeWiOk'].join('');
const JWT = ['{"alg":"RS256"}', '{"sub":"autoscaler"}', SECRET].map((part) => btoa(part).replaceAll('=', '')).join('.');

/** Each entry has a log message, the credential in it, and the expected excerpt. */
const CREDENTIAL_CASES = [
  [`parse "http://svc:${SECRET}@proxy.example:3128x": bad`, 'parse "http://[redacted]@proxy.example:3128x": bad'],
  [`clone https://${SECRET}@git.example/acme failed`, 'clone https://[redacted]@git.example/acme failed'],
  [`dial redis://:${SECRET}@cache:6379/0`, 'dial redis://[redacted]@cache:6379/0'],
  [`parse "http://svc:a@b/c#d ${SECRET}@proxy"`, 'parse "http://[redacted]@proxy"'],
  [
    `parse "http://svc:${SECRET}/x@proxy": invalid port ":${SECRET}" after host`,
    'parse "http://[redacted]@proxy": invalid port ":[redacted]" after host',
  ],
  [`HTTPS_PROXY=svc:${SECRET}@proxy:3128`, 'HTTPS_PROXY=svc:[redacted]@proxy:3128'],
  [`Post "https://hooks.example/services/T0/B0/${SECRET}": EOF`, 'Post "https://hooks.example/[redacted]": EOF'],
  [`Post "https://chat.example/api/webhooks/1/${SECRET}": EOF`, 'Post "https://chat.example/[redacted]": EOF'],
  [`Get "https://uptime.example/api/v1/heartbeat/${SECRET}": EOF`, 'Get "https://uptime.example/[redacted]": EOF'],
  [`Post "https://chat.example/bot12:${SECRET}/send": EOF`, 'Post "https://chat.example/[redacted]": EOF'],
  [
    `Get "https://a.example/run?limit=5&code=${SECRET}": EOF`,
    'Get "https://a.example/run?limit=5&code=[redacted]": EOF',
  ],
  [`Get "https://a.example/?${SECRET}": EOF`, 'Get "https://a.example/?[redacted]": EOF'],
  [`407 with Proxy-Authorization: Basic ${SECRET}== set`, '407 with Proxy-Authorization: Basic [redacted] set'],
  [`sent Bearer ${SECRET}, got 401`, 'sent Bearer [redacted], got 401'],
  [`Authorization: token ${SECRET} sent`, 'Authorization: token [redacted] sent'],
  [`map[Authorization:[Basic ${SECRET}] Accept:[*/*]]`, 'map[Authorization:[Basic [redacted] Accept:[*/*]]'],
  [`{"X-Api-Key":["${SECRET}"]}`, '{"X-Api-Key":["[redacted]"]}'],
  [`login password=a,b&${SECRET} user=svc`, 'login password=[redacted] user=svc'],
  [`login password="a \\" ${SECRET}" user="svc"`, 'login password="[redacted]" user="svc"'],
  [`login password: ${SECRET} rejected`, 'login password: [redacted] rejected'],
  [`using token: ${SECRET} now`, 'using token: [redacted] now'],
  [`{"client_secret": "${SECRET}", "id": 1}`, '{"client_secret": "[redacted]", "id": 1}'],
  [`args --api-token ${SECRET} --v=4`, 'args --api-token [redacted] --v=4'],
  [`{SecretAccessKey:${SECRET} Source:env}`, '{SecretAccessKey:[redacted] Source:env}'],
  [`aws_secret_access_key = ${SECRET} read`, 'aws_secret_access_key = [redacted] read'],
  [`key ${AWS_SECRET_KEY} is invalid`, 'key [redacted] is invalid', AWS_SECRET_KEY],
  [`cannot verify ${JWT} today`, 'cannot verify [redacted] today', JWT],
  [`sent ghp_${SECRET} once`, 'sent [redacted] once'],
  [`-----BEGIN PRIVATE KEY-----\n${SECRET}`, `-----BEGIN PRIVATE KEY-----[redacted]`],
].map(([message, expected, credential = SECRET]) => ({ message, expected, credential }));

const encodeGoJson = (value) => JSON.stringify(value).replaceAll('&', '\\u0026');
const ENCODINGS = {
  klog: (message) => `E0104 10:00:01.000000 1 main.go:1] "Failed" err=${JSON.stringify(message)}`,
  JSON: (message) => encodeGoJson({ level: 'error', err: message }),
  'JSON with escaped slashes': (message) => JSON.stringify({ err: message }).replaceAll('/', '\\/'),
  'nested JSON': (message) => encodeGoJson({ log: encodeGoJson({ err: message }) }),
};

describe.for(CREDENTIAL_CASES)('$expected', ({ message, expected, credential }) => {
  test('is the excerpt of the plain message', () => {
    expect(formatExcerpt(message)).toBe(expected);
  });

  test('has no credential in any log encoding', () => {
    const excerpts = Object.values(ENCODINGS).map((encode) => extractErrorLines(encode(message)));
    expect(excerpts.filter((excerpt) => excerpt.includes(credential.slice(0, 4)))).toEqual([]);
  });

  test('has no part of the credential when the line is truncated inside it', () => {
    const start = message.indexOf(credential);
    const excerpts = Array.from({ length: credential.length - 3 }, (_, index) =>
      formatExcerpt(`failed${' '.repeat(900)}${message.slice(0, start + 4 + index)}`, 300),
    );
    expect(excerpts.filter((excerpt) => excerpt.includes(credential.slice(0, 4)))).toEqual([]);
  });
});

const DIGEST = `sha256:${'0123456789abcdef'.repeat(4)}`;

test.for([
  'Get "https://10.100.0.1:443/api/v1/nodes?limit=500&resourceVersion=0": dial tcp 10.100.0.1:443: i/o timeout',
  'Get "https://[fd00:10::1]:443/api/v1/namespaces/kube-system/pods/ca-5d8f7c9b6d-x2k4p": connection refused',
  'Put "https://10.100.0.1:443/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler?timeout=5s": context deadline exceeded',
  'Get "https://10.100.0.1/apis/resource.k8s.io/v1alpha3/resourceslices": EOF',
  'cannot reach https://0123456789ABCDEF0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com:443',
  `Back-off pulling image "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5@${DIGEST}"`,
  `cluster-autoscaler:v1.34.5@${DIGEST} runs as docker-pullable://mirror.example:5000/ca@${DIGEST}`,
  `Head "https://mirror.example:5000/v2/autoscaling/cluster-autoscaler/manifests/${DIGEST}": no basic auth credentials`,
  'pull access denied, repository does not exist or may require authorization: server message: insufficient_scope',
  'User: arn:aws:sts::111111111111:assumed-role/AWSReservedSSO_Admin_0123456789abcdef/jane@example.com is not authorized to perform: autoscaling:DescribeAutoScalingGroups',
  'denied on arn:aws:secretsmanager:eu-west-1:111111111111:secret:registry-AbC123',
  'cannot assume arn:aws:iam::111111111111:role/AmazonEKSClusterAutoscalerRole2ForProduction',
  'resourceslices.resource.k8s.io is forbidden: User "system:serviceaccount:kube-system:cluster-autoscaler" cannot list resource "resourceslices" in API group "resource.k8s.io" at the cluster scope',
  'secrets is forbidden: User "oidc:jane@example.com" cannot list resource "secrets"',
  'ExpiredToken: The security token included in the request is expired',
  'failed to get token: open /var/run/secrets/eks.amazonaws.com/serviceaccount/token: permission denied',
  'invalid bearer token, service account token has expired',
  'Put "http://169.254.169.254/latest/api/token": context deadline exceeded',
  'No OpenIDConnect provider found for https://oidc.eks.eu-west-1.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF',
  'admission webhook "validate.kyverno.svc" denied the request: see https://wiki.example/policies/signed-images.',
  'k8s.io/client-go@v0.34.1/tools/cache/reflector.go:290 unknown flag: --max-empty-bulk-delete',
])('keeps %s', (message) => {
  const klogValue = JSON.stringify(message);
  expect([formatExcerpt(message), formatExcerpt(klogValue)]).toEqual([message, klogValue]);
});

// Each unit starts or extends a match, so a pattern with exponential backtracking would not complete.
test.for([
  '://',
  '://.',
  '.',
  'a:',
  'a:,',
  '@',
  '\\',
  'token',
  'token="',
  'token: ',
  '--',
  'eyJ',
  'A1',
  '/',
  '&',
  'basic ',
])('completes on 50,000 repetitions of %j', (unit) => {
  for (const prefix of ['', 'https://', 'https://a/v2/', 'https://a/api/v1/', 'https://a/?']) {
    expect(redactCredentials(`${prefix}${unit.repeat(50_000)} password=${SECRET}`)).not.toContain(SECRET);
  }
});
