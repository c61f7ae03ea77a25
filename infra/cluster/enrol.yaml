# Enrols a cluster whose autoscaler runs in kube-system under a usual name.
# Made by `npm run generate` from src/app/enrolment/.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: eks-autoscaler-sync
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: eks-autoscaler-sync
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: eks-autoscaler-sync
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: eks-autoscaler-sync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: eks-autoscaler-sync
  namespace: kube-system
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [cluster-autoscaler, cluster-autoscaler-aws-cluster-autoscaler]
    verbs: [patch]
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: eks-autoscaler-sync
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: eks-autoscaler-sync
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: eks-autoscaler-sync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: eks-autoscaler-sync-status
  namespace: kube-system
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cluster-autoscaler]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: eks-autoscaler-sync-status
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: eks-autoscaler-sync-status
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: eks-autoscaler-sync
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: eks-autoscaler-sync
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - '*'
        operations:
          - '*'
        resources:
          - deployments
  matchConditions:
    - name: our-group
      expression: '"eks-autoscaler-sync" in request.userInfo.?groups.orValue([])'
  variables:
    - name: new
      expression: dyn(object)
    - name: old
      expression: dyn(oldObject)
    - name: newAnnotations
      expression: variables.new.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: variables.old.metadata.?annotations.orValue({})
    - name: newContainers
      expression: variables.new.spec.template.spec.containers
    - name: oldContainers
      expression: variables.old.spec.template.spec.containers
    - name: repositories
      expression: |-
        [
         "registry.k8s.io/autoscaling/cluster-autoscaler",
         "gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler",
         "gcr.io/k8s-artifacts-prod/cluster-autoscaler",
         "gcr.io/google-containers/autoscaling/cluster-autoscaler",
         "gcr.io/google-containers/cluster-autoscaler",
         "gcr.io/google_containers/autoscaling/cluster-autoscaler",
         "gcr.io/google_containers/cluster-autoscaler",
         "us.gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler",
         "us.gcr.io/k8s-artifacts-prod/cluster-autoscaler",
         "us.gcr.io/google-containers/autoscaling/cluster-autoscaler",
         "us.gcr.io/google-containers/cluster-autoscaler",
         "us.gcr.io/google_containers/autoscaling/cluster-autoscaler",
         "us.gcr.io/google_containers/cluster-autoscaler",
         "eu.gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler",
         "eu.gcr.io/k8s-artifacts-prod/cluster-autoscaler",
         "eu.gcr.io/google-containers/autoscaling/cluster-autoscaler",
         "eu.gcr.io/google-containers/cluster-autoscaler",
         "eu.gcr.io/google_containers/autoscaling/cluster-autoscaler",
         "eu.gcr.io/google_containers/cluster-autoscaler",
         "asia.gcr.io/k8s-artifacts-prod/autoscaling/cluster-autoscaler",
         "asia.gcr.io/k8s-artifacts-prod/cluster-autoscaler",
         "asia.gcr.io/google-containers/autoscaling/cluster-autoscaler",
         "asia.gcr.io/google-containers/cluster-autoscaler",
         "asia.gcr.io/google_containers/autoscaling/cluster-autoscaler",
         "asia.gcr.io/google_containers/cluster-autoscaler",
         "k8s.gcr.io/autoscaling/cluster-autoscaler",
         "k8s.gcr.io/cluster-autoscaler"
        ]
  validations:
    - message: eks-autoscaler-sync may only update the autoscaler's Deployment
      reason: Forbidden
      expression: |-
        request.operation == "UPDATE" &&
        request.namespace == "kube-system" &&
        request.name in [
         "cluster-autoscaler",
         "cluster-autoscaler-aws-cluster-autoscaler"
        ]
    - message: eks-autoscaler-sync may change no metadata but the annotation eks-autoscaler-sync/state
      reason: Forbidden
      expression: |-
        variables.new.metadata.all(k, k in ["annotations", "generation", "managedFields"] || (k in variables.old.metadata && variables.new.metadata[k] == variables.old.metadata[k])) &&
        variables.old.metadata.all(k, k in ["annotations", "generation", "managedFields"] || k in variables.new.metadata) &&
        variables.newAnnotations.all(k, k in ["eks-autoscaler-sync/state"] || (k in variables.oldAnnotations && variables.newAnnotations[k] == variables.oldAnnotations[k])) &&
        variables.oldAnnotations.all(k, k in ["eks-autoscaler-sync/state"] || k in variables.newAnnotations)
    - message: eks-autoscaler-sync may change nothing in the spec but an image
      reason: Forbidden
      expression: |-
        variables.new.all(k, k in ["metadata", "spec"] || (k in variables.old && variables.new[k] == variables.old[k])) &&
        variables.old.all(k, k in ["metadata", "spec"] || k in variables.new) &&
        variables.new.spec.all(k, k in ["template"] || (k in variables.old.spec && variables.new.spec[k] == variables.old.spec[k])) &&
        variables.old.spec.all(k, k in ["template"] || k in variables.new.spec) &&
        variables.new.spec.template.all(k, k in ["spec"] || (k in variables.old.spec.template && variables.new.spec.template[k] == variables.old.spec.template[k])) &&
        variables.old.spec.template.all(k, k in ["spec"] || k in variables.new.spec.template) &&
        variables.new.spec.template.spec.all(k, k in ["containers"] || (k in variables.old.spec.template.spec && variables.new.spec.template.spec[k] == variables.old.spec.template.spec[k])) &&
        variables.old.spec.template.spec.all(k, k in ["containers"] || k in variables.new.spec.template.spec) &&
        variables.newContainers.map(c, c.name) == variables.oldContainers.map(o, o.name) &&
        variables.newContainers.all(c, variables.oldContainers.all(o, c.name != o.name || (
        c.all(k, k in ["image"] || (k in o && c[k] == o[k])) &&
        o.all(k, k in ["image"] || k in c))))
    - message: eks-autoscaler-sync may change only the autoscaler container's image
      reason: Forbidden
      expression: |-
        variables.newContainers.all(c, variables.oldContainers.all(o, c.name != o.name || (
        c.image == o.image || c.name in [
         "cluster-autoscaler",
         "aws-cluster-autoscaler"
        ])))
    - message: eks-autoscaler-sync may only keep the repository, or move between those that the policy lists
      reason: Forbidden
      expression: |-
        variables.newContainers.all(c, variables.oldContainers.all(o, c.name != o.name || (
        c.image == o.image || c.image.matches("^([^@]*/)?[^/:@]+(:\\w[\\w.-]{0,127})?(@sha(?:256:[a-f\\d]{64}|512:[a-f\\d]{128}))?$") && (
        c.image.find("^([^@]*/)?[^/:@]+") == o.image.find("^([^@]*/)?[^/:@]+") ||
        [c, o].all(each, each.image.find("^([^@]*/)?[^/:@]+") in variables.repositories)))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: eks-autoscaler-sync
spec:
  policyName: eks-autoscaler-sync
  validationActions:
    - Deny
