# The pod that releases a study's stages. Task pods get no token at all.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cutplane-conductor
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cutplane-conductor
rules:
  # It cannot create a Job, and a Job's containers cannot be patched, so it can run nothing of its own.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, patch]
  # For the causes of failed tasks.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cutplane-conductor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cutplane-conductor
subjects:
  - kind: ServiceAccount
    name: cutplane-conductor
