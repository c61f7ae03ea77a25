import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { diagnoseLog, findLoopError, hasBlockedStart } from '../../../src/domain/autoscaler/log-diagnosis.ts';
import { appendLogExcerpt, extractErrorLines, parseLogEntries } from '../../../src/domain/autoscaler/pod-log.ts';
import { LOGS } from '../../support/domain.ts';

const readCapture = (name) => readFileSync(`test/fixtures/aws-provider/log-${name}.log`, 'utf8');
const CAPTURES = {
  outage: readCapture('crash-aws-503'),
  roleDenied: readCapture('crash-irsa-denied'),
  credentialsLost: readCapture('credentials-lost-while-running'),
  harmlessDenial: readCapture('denied-describe-nodegroup'),
  missingRbac: readCapture('hang-missing-rbac'),
  noTemplate: readCapture('no-template-denied-launch-template-versions'),
};

const VERSION = '1.34.2';
const formatError = (message) => `E0109 01:47:10.811279       1 static_autoscaler.go:1] ${message}`;
const LINES = {
  loop: 'I0109 01:47:10.000000       1 static_autoscaler.go:270] Starting main loop',
  template: formatError('Unable to build proper template node for batch: could not find instance type for batch'),
  sizes: formatError('Failed to fix node group sizes: failed to decrease spot'),
  sdkV2: formatError(
    'Failed to refresh cloud provider config: operation error Auto Scaling: DescribeAutoScalingGroups, https response error StatusCode: 400, api error Throttling',
  ),
  leaseTimeout: formatError(
    'error retrieving resource lock kube-system/cluster-autoscaler: Get "https://172.20.0.1/apis/coordination.k8s.io/v1/leases": context deadline exceeded',
  ),
  unknownFlag: 'unknown flag: --max_empty-bulk-delete',
  ...LOGS,
  ...CAPTURES,
};
/** Joins the lines and captures that `names` lists. */
const buildLog = (names) =>
  names
    .split(' ')
    .map((name) => LINES[name] ?? expect.unreachable(`LINES has no ${name}`))
    .join('\n');

describe('diagnoseLog', () => {
  const volumeAttachments = { verb: 'list', group: 'storage.k8s.io', resource: 'volumeattachments' };
  test.for([
    ['outage', { failedCall: 'aws' }],
    ['roleDenied', { failedCall: 'aws', deniedAction: 'sts:AssumeRoleWithWebIdentity' }],
    ['credentialsLost', { failedCall: 'aws' }],
    ['sdkV2', { failedCall: 'aws' }],
    ['noTemplate', { failedCall: 'aws', deniedAction: 'ec2:DescribeLaunchTemplateVersions' }],
    ['missingRbac missingRbac', { failedCall: 'api-server-denial', deniedAccess: [volumeAttachments] }],
    ['leaseTimeout lostLease', { failedCall: 'api-server-outage' }],
    ['unknownFlag', { unknownFlag: 'max-empty-bulk-delete' }],
    ['harmlessDenial', {}],
    ['harmlessDenial panic', {}],
    ['credentialsLost panic', {}],
    ['harmlessDenial loop sizes loop sizes', {}],
    ['leaseTimeout loop loop', {}],
    ['loop sdkV2 loop loop', {}],
    ['deniedWatch', {}],
    ['clean', {}],
  ])('of %s is %j', ([names, expected]) => {
    expect(diagnoseLog(buildLog(names), VERSION)).toEqual(expected);
  });

  test('takes no shell syntax from a log', () => {
    const log = CAPTURES.missingRbac.replaceAll('volumeattachments', '$(id)');
    expect(diagnoseLog(log, VERSION).deniedAccess).toBeUndefined();
  });
});

describe('findLoopError', () => {
  test.for([
    ['noTemplate', VERSION, true, 'persistent'],
    ['loop template loop template', VERSION, true, 'persistent'],
    ['loop template loop template loop', VERSION, true, 'persistent'],
    ['loop template loop template', '1.35.0', true, 'none'],
    ['loop loop template', VERSION, true, 'transient'],
    ['loop sizes loop loop sizes', VERSION, true, 'transient'],
    ['loop sizes loop sizes loop loop', VERSION, true, 'none'],
    ['sizes sizes', VERSION, true, 'persistent'],
    ['credentialsLost', VERSION, false, 'persistent'],
    ['credentialsLost', VERSION, true, 'none'],
    ['harmlessDenial', VERSION, false, 'none'],
  ])('of %s in %s, with a fresh status: %s, is %s', ([names, version, isStatusFresh, expected]) => {
    const error = findLoopError(buildLog(names), version, isStatusFresh);
    expect(error ? (error.isPersistent ? 'persistent' : 'transient') : 'none').toBe(expected);
  });
});

test.for([
  ['missingRbac', true],
  ['unservedApi', true],
  ['deniedWatch', false],
  ['harmlessDenial', false],
])('hasBlockedStart of %s is %s', ([names, expected]) => {
  expect(hasBlockedStart(buildLog(names))).toBe(expected);
});

describe('a quotation', () => {
  test.for([
    ['outage', 'Failed to create AWS Manager: ServiceUnavailable'],
    ['roleDenied', 'caused by: AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity'],
    ['credentialsLost', 'caused by: InvalidIdentityToken: No OpenIDConnect provider found'],
    ['harmlessDenial', 'not authorized to perform: eks:DescribeNodegroup'],
    ['missingRbac', String.raw`cannot list resource \"volumeattachments\"`],
    ['noTemplate', 'not authorized to perform: ec2:DescribeLaunchTemplateVersions'],
    ['harmlessDenial panic clean', 'panic: runtime error'],
  ])('of %s has its cause, and no header or request id', ([names, cause]) => {
    const quotation = extractErrorLines(buildLog(names));
    expect(quotation).toContain(cause);
    expect(quotation).not.toMatch(/\.go:\d+\]|request id|\n/);
  });

  test('of a long entry keeps its start and its end', () => {
    const quotation = extractErrorLines(formatError(`Failed to scale up: ${'a group, '.repeat(200)}root cause`));
    expect(quotation).toMatch(/^Failed to scale up: .{1,600}root cause$/);
  });

  test('has a repeated error once', () => {
    expect(extractErrorLines(buildLog('loop sizes loop sizes'))).toBe(
      'Failed to fix node group sizes: failed to decrease spot',
    );
  });

  test('of an empty log is omitted', () => {
    expect(appendLogExcerpt('It crashed.', '\n')).toBe('It crashed.');
  });
});

test('parseLogEntries joins the continuation lines of an entry', () => {
  expect(parseLogEntries(CAPTURES.roleDenied.replaceAll('\n', '\r\n'))).toEqual([
    expect.stringMatching(/^E0109 .* caused by: .* status code: 403/),
    expect.stringMatching(/^F0109 .* caused by: .* status code: 403/),
  ]);
});
