# Needs the Secret "plateau"; docs/deploy.md has the command.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plateau
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: plateau}
  template:
    metadata:
      labels: {app.kubernetes.io/name: plateau}
    spec:
      terminationGracePeriodSeconds: 50 # above drain_delay plus drain_timeout
      serviceAccountName: plateau
      enableServiceLinks: false # they would fill the environment with PLATEAU_ variables
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: plateau}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: plateau
          image: plateau
          args: [serve, --config=/etc/plateau/plateau.yaml, --watch, --log-format=json]
          env:
            - name: PLATEAU_ADMIN_TOKEN # also read by "plateau status" under kubectl exec
              valueFrom: {secretKeyRef: {name: plateau, key: admin-token}}
            - name: READ_TOKEN
              valueFrom: {secretKeyRef: {name: plateau, key: read-token}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: plateau, key: redis-password}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9901}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe: # patient, since a busy gateway is not a dead one
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            # No CPU limit: throttling adds latency. The gateway reads its memory limit.
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/plateau, readOnly: true}
            - {name: state, mountPath: /var/lib/plateau}
            - {name: buffers, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: plateau}
        - name: state
          emptyDir: {sizeLimit: 512Mi} # has room for flight recordings
        - name: buffers
          emptyDir: {sizeLimit: 5Gi} # above buffers.disk
---
apiVersion: v1
kind: Service
metadata:
  name: plateau
spec:
  selector: {app.kubernetes.io/name: plateau}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Lets Prometheus find every replica, those that drain too.
apiVersion: v1
kind: Service
metadata:
  name: plateau-admin
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: plateau}
  ports:
    - {name: admin, port: 9901, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plateau
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: plateau}
