# Lets the gateway find the pods of kubernetes:// servers in its own namespace.
# For another namespace, put the Role and the RoleBinding there too, and give
# the subject the gateway's namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plateau
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plateau
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  # Needed only where a server's URL gives its port by number.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plateau
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plateau}
subjects:
  - {kind: ServiceAccount, name: plateau}
