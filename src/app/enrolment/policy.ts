// RBAC cannot limit a patch to some fields, and a patch of a pod template can run any code as any service account of
// its namespace. This policy restricts the service's patch to the image and the state annotation.
import { DIGEST_PATTERN, TAG_PATTERN } from '../../domain/model/image.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { STATE_ANNOTATION } from '../../domain/rollout/state.ts';
import type { Enrolment } from './rbac.ts';

/** JSON strings and arrays, including their escapes, are valid CEL literals. */
const formatCelLiteral = (value: string | string[]): string => JSON.stringify(value, null, 1);

const stripAnchors = ({ source }: RegExp): string => source.slice(1, -1);

// A colon before the last slash belongs to the registry's port.
const REPOSITORY_PATTERN = '^([^@]*/)?[^/:@]+';
const IMAGE_PATTERN = `${REPOSITORY_PATTERN}(:${stripAnchors(TAG_PATTERN)})?(@${stripAnchors(DIGEST_PATTERN)})?$`;

/** Compares the keys of both maps, so that the expression also covers fields that Kubernetes adds later. */
function formatMapEquality(exemptKeys: string[], newMap: string, oldMap: string): string {
  const isExempt = `k in [${exemptKeys.map(formatCelLiteral).join(', ')}]`;
  return [
    `${newMap}.all(k, ${isExempt} || (k in ${oldMap} && ${newMap}[k] == ${oldMap}[k]))`,
    `${oldMap}.all(k, ${isExempt} || k in ${newMap})`,
  ].join(' &&\n');
}

const formatFieldEquality = (path: string, exemptKeys: string[]): string =>
  formatMapEquality(exemptKeys, `variables.new${path}`, `variables.old${path}`);

const buildPolicyVariables = ({ repositories }: Enrolment): Record<string, string> => ({
  // The type checker allows iteration over an object's keys only after `dyn`.
  new: 'dyn(object)',
  old: 'dyn(oldObject)',
  newAnnotations: 'variables.new.metadata.?annotations.orValue({})',
  oldAnnotations: 'variables.old.metadata.?annotations.orValue({})',
  newContainers: 'variables.new.spec.template.spec.containers',
  oldContainers: 'variables.old.spec.template.spec.containers',
  repositories: formatCelLiteral(repositories),
});

/** `condition` must hold for each new container `c` and the old container `o` of the same name. */
const formatContainerCondition = (condition: string): string =>
  `variables.newContainers.all(c, variables.oldContainers.all(o, c.name != o.name || (\n${condition})))`;

const formatRepositoryLookup = (container: string): string =>
  `${container}.image.find(${formatCelLiteral(REPOSITORY_PATTERN)})`;

/** The CEL conditions of each validation, keyed by its denial message. */
const buildValidations = ({ namespace, deployments, containers }: Enrolment): Record<string, string[]> => ({
  "may only update the autoscaler's Deployment": [
    'request.operation == "UPDATE"',
    `request.namespace == ${formatCelLiteral(namespace)}`,
    `request.name in ${formatCelLiteral(deployments)}`,
  ],
  [`may change no metadata but the annotation ${STATE_ANNOTATION}`]: [
    // The API server increments `generation` and updates `managedFields` before it evaluates the policy.
    formatFieldEquality('.metadata', ['annotations', 'generation', 'managedFields']),
    formatMapEquality([STATE_ANNOTATION], 'variables.newAnnotations', 'variables.oldAnnotations'),
  ],
  'may change nothing in the spec but an image': [
    formatFieldEquality('', ['metadata', 'spec']),
    formatFieldEquality('.spec', ['template']),
    formatFieldEquality('.spec.template', ['spec']),
    formatFieldEquality('.spec.template.spec', ['containers']),
    'variables.newContainers.map(c, c.name) == variables.oldContainers.map(o, o.name)',
    formatContainerCondition(formatMapEquality(['image'], 'c', 'o')),
  ],
  "may change only the autoscaler container's image": [
    formatContainerCondition(`c.image == o.image || c.name in ${formatCelLiteral(containers)}`),
  ],
  // The old and the new repository must both be listed, so that every admitted change can be rolled back.
  'may only keep the repository, or move between those that the policy lists': [
    formatContainerCondition(
      [
        `c.image == o.image || c.image.matches(${formatCelLiteral(IMAGE_PATTERN)}) && (`,
        `${formatRepositoryLookup('c')} == ${formatRepositoryLookup('o')} ||`,
        `[c, o].all(each, ${formatRepositoryLookup('each')} in variables.repositories))`,
      ].join('\n'),
    ),
  ],
});

export function buildAdmissionPolicy(enrolment: Enrolment): object[] {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const metadata = { name: PRODUCT };
  const groupCondition = `${formatCelLiteral(enrolment.group)} in request.userInfo.?groups.orValue([])`;
  const spec = {
    failurePolicy: 'Fail',
    matchConstraints: {
      resourceRules: [{ apiGroups: ['apps'], apiVersions: ['*'], operations: ['*'], resources: ['deployments'] }],
    },
    // Matched by group, because the username contains the role session's name.
    matchConditions: [{ name: 'our-group', expression: groupCondition }],
    variables: Object.entries(buildPolicyVariables(enrolment)).map(([name, expression]) => ({ name, expression })),
    validations: Object.entries(buildValidations(enrolment)).map(([message, conditions]) => ({
      message: `${PRODUCT} ${message}`,
      reason: 'Forbidden',
      expression: conditions.join(' &&\n'),
    })),
  };
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: PRODUCT, validationActions: ['Deny'] },
    },
  ];
}
