# One Redis for what the replicas share: budgets, token lists and canary decisions.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plateau-redis
spec:
  replicas: 1
  strategy: {type: Recreate} # two must not write one volume
  selector:
    matchLabels: {app.kubernetes.io/name: plateau-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: plateau-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7
          # A key that is evicted or forgotten would undo a revocation or a rollback.
          args: [--dir, /data, --appendonly, "yes", --maxmemory, 256mb, --maxmemory-policy, noeviction, --requirepass, $(REDIS_PASSWORD)]
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: plateau, key: redis-password}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: plateau-redis}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: plateau-redis
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: plateau-redis
spec:
  selector: {app.kubernetes.io/name: plateau-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plateau-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: plateau-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: plateau}
      ports: [{port: redis}]
