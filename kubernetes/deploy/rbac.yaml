# All that the controller may do. Data planes may do nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plateau-controller
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways, listenersets, httproutes, grpcroutes, referencegrants, backendtlspolicies]
    verbs: [list, watch]
  # It makes sure of these before it takes over or removes a data plane.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways]
    verbs: [get]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses]
    verbs: [get]
  - apiGroups: [plateau.example.com]
    resources: [routepolicies, gatewaysettings]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, secrets, configmaps]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]

  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses/status, gateways/status, listenersets/status, httproutes/status, grpcroutes/status, backendtlspolicies/status]
    verbs: [patch]
  - apiGroups: [plateau.example.com]
    resources: [routepolicies/status]
    verbs: [patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]

  # It makes the class plateau, and puts a finalizer on those of its classes that are in use.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses]
    verbs: [create, patch]
  # A Gateway's data plane runs in the Gateway's namespace.
  - apiGroups: [""]
    resources: [services, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  # It proves who it is by its service account's token.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plateau-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plateau-controller}
subjects:
  - {kind: ServiceAccount, name: plateau-controller, namespace: plateau-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plateau-controller
  namespace: plateau-system
rules:
  # Its own pod, for its image and pull secrets.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Its own certificate, and the election. RBAC cannot limit create to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [plateau-controller]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [plateau-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plateau-controller
  namespace: plateau-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plateau-controller}
subjects:
  - {kind: ServiceAccount, name: plateau-controller, namespace: plateau-system}
