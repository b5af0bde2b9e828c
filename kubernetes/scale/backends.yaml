apiVersion: apps/v1
kind: Deployment
metadata: {name: backend, namespace: default}
spec:
  replicas: 4
  selector: {matchLabels: {app: backend}}
  template:
    metadata: {labels: {app: backend}}
    spec:
      containers:
        - name: backend
          image: echo-basic
          readinessProbe: {httpGet: {path: /health, port: 3000}}
          # The echo server drops its requests on SIGTERM, so it needs the usual pause.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
