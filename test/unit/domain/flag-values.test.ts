import { expect, test } from 'vitest';
import { listRequirements } from '../../../src/domain/preflight/access.ts';
import { checkCompatibility } from '../../../src/domain/preflight/preflight.ts';
import { checkPriorityConfig } from '../../../src/domain/preflight/priority-config.ts';
import { buildAutoscaler } from '../../support/domain.ts';

const DISCOVERY = '--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,';

const formatFindings = (flags, { overrides, ...input } = {}) =>
  checkCompatibility({
    autoscaler: buildAutoscaler({ install: { flags }, ...overrides }),
    version: '1.35.2',
    denied: [],
    ...input,
  })
    .map(({ severity, code, message }) => `${severity} ${code}: ${message}`)
    .join('\n');

test.for([
  [['--scale-down-delay=10m'], 'no known release has that flag'],
  [['--scan-interval=10'], 'not a duration with a unit'],
  [['--scan-interval', '1d'], 'not a duration'],
  [['--scan-interval', '--v=4'], 'has no value'],
  [['--max-nodes-total=1.5'], 'not an integer'],
  [['--scale-down-utilization-threshold=50%'], 'not a number'],
  [['--scale-down-enabled="false"'], 'not true or false'],
  [['--namespace=a --v=4'], 'holds another flag'],
  [['--expander priority'], 'one argument'],
  [['--expander=price'], 'has no prices'],
  [['--expander=least-waste, random'], 'no expander "random"'],
  [['--expander=random,least-waste'], 'may follow random'],
  [['--nodes=workers'], 'MIN:MAX:NAME'],
  [['--feature-gates=A=true,DynamicResourceAllocation=false'], 'locked to true'],
  [[`${DISCOVERY}k8s.io/cluster-autoscaler/<YOUR CLUSTER NAME>`], 'is a placeholder'],
  [[`${DISCOVERY}k8s.io/cluster-autoscaler/`], 'incomplete key'],
  [[DISCOVERY], 'incomplete key'],
  [[`${DISCOVERY} k8s.io/cluster-autoscaler/prod`], 'stray space'],
  [['--node-group-auto-discovery="asg:tag=a"'], 'does not start with asg:tag='],
])('%j is an error', ([flags, expectedCause]) => {
  expect(formatFindings(flags)).toMatch(/^error invalid-flag[^\n]*$/);
  expect(formatFindings(flags)).toContain(expectedCause);
});

test.for([
  [
    '--v',
    '4',
    '--logtostderr',
    '--stderrthreshold=info',
    '--log_file=/a',
    '--leader-elect-resource-name=a',
    '--alsologtostderr',
  ],
  ['--scan-interval=1m30s', '--new-pod-scale-up-delay=0', '--scale-down-utilization-threshold=.5', '--profiling=True'],
  ['--expendable-pods-priority-cutoff', '-10', '--expander=priority,least-waste,random', '--nodes=0:5:a:b'],
  ['--scan-interval=$(INTERVAL)', `${DISCOVERY}k8s.io/cluster-autoscaler/\${CLUSTER_NAME}`],
  [`${DISCOVERY}Path=/prod/,Url=https://example.com/=a`],
  [`${DISCOVERY}Team Name=a b,k8s.io/cluster-autoscaler/my-cluster-name`],
  ['--cloud-provider=gce', '--expander=price', '--node-group-auto-discovery=mig:namePrefix=a'],
])('%s and the flags after it are valid', (flags) => {
  expect(formatFindings(flags)).toBe('');
});

const LIVE = { region: 'eusc-de-east-1', podEnvironments: [] };

test.for([
  ['a boolean with a separate value', ['--scale-down-enabled', 'false'], {}, 'warning invalid-flag'],
  ['an unknown flag of a newer patch', ['--new'], { version: '1.35.9' }, 'error invalid-flag'],
  ['an unknown flag of a newer minor', ['--new'], { version: '1.38.0' }, 'warning invalid-flag'],
  ['a flag of 1.37', ['--max-concurrent-nodes-tainting=10'], { version: '1.37.0' }, ''],
  ['a value below its minimum', ['--max-concurrent-nodes-tainting=0'], { version: '1.37.0' }, 'error invalid-flag'],
  [
    'an unknown flag of a custom build',
    ['--new'],
    { overrides: { image: 'example.com/ca:v1.35.2' } },
    'warning invalid-flag',
  ],
  ['a fault of the running release too', ['--expander=price'], { runningVersion: '1.34.5' }, 'warning invalid-flag'],
  [
    'a fault that the update adds',
    ['--feature-gates=DynamicResourceAllocation=false'],
    { runningVersion: '1.34.5' },
    'error invalid-flag',
  ],
  [
    'a template variable in a cluster',
    [`${DISCOVERY}a/\${NAME}`],
    { overrides: { kubeContext: 'prod' } },
    'error invalid-flag',
  ],
  ['the sovereign region', [], { version: '1.34.5', live: LIVE }, 'error known-fault'],
  [
    'the sovereign region before an update',
    [],
    { version: '1.34.5', runningVersion: '1.33.4', live: LIVE },
    'warning known-fault',
  ],
  ['the sovereign region from 1.35', [], { live: LIVE }, ''],
  ['another cloud with no region', ['--cloud-provider=hetzner'], { overrides: { environment: { names: [] } } }, ''],
])('the severity of %s', ([, flags, input, expectedLabel]) => {
  expect(formatFindings(flags, input).split(':')[0]).toBe(expectedLabel);
});

test.for([
  [['watch'], 'warning'],
  [['list', 'watch'], 'error'],
])('a denial of %j is a %s', ([verbs, expectedSeverity]) => {
  const denied = listRequirements(buildAutoscaler(), '1.35.2').filter(
    ({ resource, verb }) => resource === 'csinodes' && verbs.includes(verb),
  );
  expect(formatFindings([], { denied })).toMatch(new RegExp(`^${expectedSeverity} missing-rbac[^\n]*$`));
});

test.for([
  ['1.34.0', ['capacitybuffers', 'podtemplates', 'deployments']],
  ['1.35.0', ['capacitybuffers', 'podtemplates', 'resourcequotas', 'deployments']],
])('capacity buffers in %s need %j', ([version, expectedResources]) => {
  const autoscaler = buildAutoscaler({ install: { flags: ['--capacity-buffer-controller-enabled'] } });
  const requirements = listRequirements(autoscaler, version).filter(({ rule, verb }) => rule.flags && verb === 'list');
  expect(requirements.map(({ resource }) => resource)).toEqual(expectedResources);
});

test.for([
  ['10:\n  - .*\n50:\n  - (?i).*spot.*', '1.34.5', 'valid'],
  ['"50":\n  - .*', '1.35.0', 'valid'],
  ['"50":\n  - .*', '1.34.5', 'a priority is quoted'],
  ['high:\n  - .*', '1.35.0', 'not a YAML map'],
  ['50: .*', '1.35.0', 'not a YAML map'],
  ['50:\n  - "*spot*"', '1.35.0', 'not a regular expression'],
  ['50:\n  - ^(?!spot)', '1.35.0', 'not a regular expression'],
  ['', '1.35.0', 'missing or empty'],
])('the priorities %j in %s', ([text, version, expectedCause]) => {
  expect(checkPriorityConfig(text, 'kube-system', version)[0]?.message ?? 'valid').toContain(expectedCause);
});
