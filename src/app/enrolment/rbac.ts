import { buildRoleAndBinding, type Rule } from '../../domain/model/rbac.ts';
import { PRODUCT } from '../../domain/model/settings.ts';
import { PRIORITY_CONFIG_MAP } from '../../domain/preflight/priority-config.ts';
import { FROZEN_REPOSITORIES, UPSTREAM_REPOSITORY } from '../../domain/releases/selection.ts';

/** The permissions that a cluster grants to the service, and the autoscaler to which they apply. */
export interface Enrolment {
  group: string;
  readOnly: boolean;
  /** Whether the service may list every node, pod and event, and read the priority expander's ConfigMap. */
  audit: boolean;
  namespace: string;
  deployments: string[];
  containers: string[];
  /** The repositories between which the image may change. Keeping the current repository is always allowed. */
  repositories: string[];
  /** Whether to restrict the patch permission with a ValidatingAdmissionPolicy, which needs Kubernetes 1.30. */
  admissionPolicy: boolean;
  /** The status ConfigMap and the Lease, whose namespace may differ from the Deployment's. */
  signalRefs: { namespace: string; status: string; lease: string };
}

/** Matches the upstream example and the Helm chart, installed in kube-system with their default names. */
export const DEFAULT_ENROLMENT: Enrolment = {
  group: PRODUCT,
  readOnly: false,
  audit: false,
  namespace: 'kube-system',
  deployments: ['cluster-autoscaler', 'cluster-autoscaler-aws-cluster-autoscaler'],
  containers: ['cluster-autoscaler', 'aws-cluster-autoscaler'],
  repositories: [UPSTREAM_REPOSITORY, ...FROZEN_REPOSITORIES],
  admissionPolicy: true,
  signalRefs: { namespace: 'kube-system', status: 'cluster-autoscaler-status', lease: 'cluster-autoscaler' },
};

const buildRule = (apiGroup: string, resource: string, verbs: string[], resourceNames?: string[]): Rule => ({
  apiGroups: [apiGroup],
  resources: [resource],
  ...(resourceNames && { resourceNames }),
  verbs,
});

export function buildEnrolmentRbac({
  group,
  readOnly,
  audit,
  namespace,
  deployments,
  signalRefs,
}: Enrolment): object[] {
  const subject = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Group', name: group };
  const buildRbacReadRules = (...resources: string[]): Rule[] =>
    resources.map((resource) => buildRule(subject.apiGroup, resource, ['get'], deployments));
  const clusterRules = [
    buildRule('apps', 'deployments', ['get', 'list']),
    buildRule('authorization.k8s.io', 'subjectaccessreviews', ['create']),
    ...buildRbacReadRules('clusterrolebindings', 'clusterroles'),
    ...(audit ? ['nodes', 'pods', 'events'].map((resource) => buildRule('', resource, ['list'])) : []),
  ];
  const readRules = [
    buildRule('', 'pods', ['list']),
    buildRule('apps', 'replicasets', ['list']),
    ...buildRbacReadRules('rolebindings', 'roles'),
  ];
  const writeRules = [
    buildRule('apps', 'deployments', ['patch'], deployments),
    buildRule('', 'pods/log', ['get']),
    buildRule('', 'events', ['create']),
  ];
  const signalRules = [
    buildRule('', 'configmaps', ['get'], [signalRefs.status, ...(audit ? [PRIORITY_CONFIG_MAP] : [])]),
    buildRule('coordination.k8s.io', 'leases', ['get'], [signalRefs.lease]),
  ];
  return [
    ...buildRoleAndBinding({ name: PRODUCT }, clusterRules, subject),
    ...buildRoleAndBinding({ name: PRODUCT, namespace }, readOnly ? readRules : [...readRules, ...writeRules], subject),
    ...buildRoleAndBinding({ name: `${PRODUCT}-status`, namespace: signalRefs.namespace }, signalRules, subject),
  ];
}
