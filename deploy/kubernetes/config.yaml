# The replicas follow this ConfigMap: an edit needs no rollout.
apiVersion: v1
kind: ConfigMap
metadata:
  name: plateau
data:
  plateau.yaml: |
    listeners:
      # Behind an ingress or a balancer, name it under trusted_proxies, or all
      # clients will share its address and its budget.
      - {name: http, address: ":8080"}
    admin:
      address: ":9901"
      token: ${PLATEAU_ADMIN_TOKEN}
      read_token: ${READ_TOKEN}
    redis:
      url: redis://:${REDIS_PASSWORD}@plateau-redis:6379
    # Clients still arrive while the news of a pod's end spreads.
    drain_delay: 10s
    drain_timeout: 30s
    upstreams:
      # Each ready pod of the Service "app" is a server, to balance and eject.
      app: {servers: ["kubernetes://app:8080"]}
    limits:
      per-client: {rate: 100/s, burst: 200, by: ip, store: redis}
    routes:
      - {name: app, path: /, upstream: app, limits: per-client}
