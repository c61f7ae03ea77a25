# Enrols such a cluster for `mode: report`. Applied over enrol.yaml, it takes the right to write away.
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
