apiVersion: v1
kind: Namespace
metadata:
  name: plateau-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plateau-controller
  namespace: plateau-system
---
# Data planes get their configuration here.
apiVersion: v1
kind: Service
metadata:
  name: plateau-controller
  namespace: plateau-system
spec:
  selector:
    app.kubernetes.io/name: plateau
    app.kubernetes.io/component: controller
  ports:
    - {name: config, port: 9443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plateau-controller
  namespace: plateau-system
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: plateau
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: plateau-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: controller
          image: plateau-kubernetes
          imagePullPolicy: IfNotPresent
          args: [controller]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: config, containerPort: 9443}
          # It listens only once it has read the whole cluster.
          readinessProbe:
            tcpSocket: {port: 9443}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
