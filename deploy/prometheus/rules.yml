# Severity "critical" means that clients are suffering now; "warning" can wait for the morning.
groups:
  - name: plateau-routes
    rules:
      - record: job_route:plateau_requests:rate5m
        expr: sum by (job, route) (rate(plateau_requests_total{route!=""}[5m]))

      # The comparison drops the NaN of an idle route, which would spoil its baseline.
      - record: job_route:plateau_request_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (job, route, le) (rate(plateau_request_duration_seconds_bucket{route!=""}[5m]))) > 0

      - alert: PlateauErrors
        expr: |
          sum by (job, route) (rate(plateau_requests_total{status=~"5..", cause!~"shed|evicted"}[5m]))
            / job_route:plateau_requests:rate5m > 0.05
          and job_route:plateau_requests:rate5m > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to route {{ $labels.route }} fail"
          description: Split plateau_requests_total by cause. The cause "ok" means that the service itself answers 5xx.

      - alert: PlateauShedding
        expr: |
          sum by (job, route) (rate(plateau_requests_total{cause="shed"}[5m])) / job_route:plateau_requests:rate5m > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to route {{ $labels.route }} are shed"
          description: The service is at its capacity and is still delivering it. Add servers, or find the source of the load.

      - alert: PlateauHolding
        expr: sum by (job, upstream) (rate(plateau_overload_held_total[2m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests to upstream {{ $labels.upstream }} are waiting in the gateway's queue
          description: The service is full. plateau_overload_reason and the status page say why, and which requests wait.

      # The median ignores past incidents. It takes a day of history to count as a baseline.
      - alert: PlateauSlowerThanBaseline
        expr: |
          job_route:plateau_request_duration_seconds:p99_5m
            / quantile_over_time(0.5, job_route:plateau_request_duration_seconds:p99_5m[7d]) > 3
          and job_route:plateau_request_duration_seconds:p99_5m > 0.05
          and job_route:plateau_requests:rate5m > 1
          and count_over_time(job_route:plateau_request_duration_seconds:p99_5m[6d] offset 1d)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'P99 of route {{ $labels.route }} is {{ $value | printf "%.1f" }} times its median of the last 7 days'
          description: plateau_stage_duration_seconds says where the time goes. The stage "wait" is the service's own.

      - alert: PlateauObjectiveBreached
        expr: max by (job, route) (avg_over_time(plateau_objective_breached[10m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Route {{ $labels.route }} misses its objective most of the time
          description: The gateway's log has the figures. Look for a flight recording.

      - alert: PlateauCanaryRolledBack
        expr: max by (job, route) (plateau_canary_state{state="rolled_back"}) == 1
        labels: {severity: warning}
        annotations:
          summary: The canary of route {{ $labels.route }} was rolled back
          description: '"plateau status" gives the reason. The stable side has all the traffic.'

  - name: plateau-dependencies
    rules:
      - alert: PlateauNoServers
        expr: min by (job, upstream) (plateau_upstream_servers_available) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Upstream {{ $labels.upstream }} has no healthy server
          description: Its name does not resolve, or every server is failing, unhealthy, ejected or out of rotation.

      - alert: PlateauBreakerOpen
        expr: min by (job, upstream) (plateau_upstream_breaker_state{state="closed"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The breaker of upstream {{ $labels.upstream }} stays open
          description: Its requests get 503 until trial requests succeed.

      - alert: PlateauRedisDown
        expr: min by (job) (plateau_redis_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A gateway cannot reach Redis's primary
          description: Shared limits are decided locally. Routes with token lists refuse requests, unless they fail open.

      - alert: PlateauLimitNotShared
        expr: sum by (job, limit) (rate(plateau_limit_fallbacks_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Gateways apply the limit {{ $labels.limit }} each on its own
          description: Together they admit more than the limit. Redis is down or slow, or refuses writes; the gateway's log says which.

      - alert: PlateauListsFailing
        expr: max by (job, auth) (plateau_auth_lists_failing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The token lists of {{ $labels.auth }} cannot be read
          description: New revocations are not in force, or tokens get 503. The gateway's log names the list file's line, or Redis's error.

      - alert: PlateauFailingOpen
        expr: sum by (job, auth) (rate(plateau_auth_failed_open_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Tokens of {{ $labels.auth }} pass without a check for revocation
          description: Redis is down, or too slow for its timeout. Revoked tokens work meanwhile.

      - alert: PlateauKeysFailing
        expr: max by (job, auth) (plateau_auth_keys_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The keys of {{ $labels.auth }} cannot be renewed
          description: The last good keys or users stay in force. Tokens will be refused once the issuer rotates its keys, or the old ones expire.

      - alert: PlateauAllowListEmpty
        expr: max by (job, auth) (plateau_auth_allowlist_empty) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The allow-list of {{ $labels.auth }} is empty
          description: Every token is refused. Redis may have lost its data.

  - name: plateau-gateway
    rules:
      - alert: PlateauDown
        expr: up{job=~".*plateau.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Gateway {{ $labels.instance }} cannot be scraped
          description: It is down, or Prometheus lacks the admin listener's token.

      - alert: PlateauGatewayOverloaded
        expr: sum by (job, instance, reason) (rate(plateau_self_protection_shed_total[5m])) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Gateway {{ $labels.instance }} is itself overloaded ({{ $labels.reason }})
          description: Give it more CPU or memory, or add replicas.

      - alert: PlateauEvicting
        expr: sum by (job, instance, resource, reason) (rate(plateau_evictions_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Gateway {{ $labels.instance }} is short of {{ $labels.resource }}, and evicts clients ({{ $labels.reason }})
          description: Its log and status name the client. Block or limit that client, or raise the limit that was reached.

      - alert: PlateauClientLimited
        expr: sum by (job, instance, limit) (rate(plateau_client_limit_refused_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Gateway {{ $labels.instance }} refuses a client at {{ $labels.limit }}
          description: Its log and status name the client. If that is a balancer, add it to trusted_proxies.

      - alert: PlateauConnectionsNearLimit
        expr: sum by (job, instance) (plateau_connections) / on (job, instance) plateau_connection_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Gateway {{ $labels.instance }} holds {{ $value | humanizePercentage }} of the connections that it may"
          description: Raise the limit on open files or max_connections, or add replicas.

      - alert: PlateauReloadFailed
        expr: plateau_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Gateway {{ $labels.instance }} refused its new config
          description: The old one keeps serving, but a restart would fail. "plateau check" names the mistakes.

      - alert: PlateauConfigsDiffer
        expr: count by (job) (count by (job, hash) (plateau_config_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gateways of job {{ $labels.job }} run {{ $value }} different configs
          description: plateau_config_info says which has which.

      - alert: PlateauCertificateExpiring
        expr: |
          plateau_certificate_expiry_timestamp_seconds{source="file"} - time() < 14 * 86400
          or plateau_certificate_expiry_timestamp_seconds - time() < 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.name }} on {{ $labels.instance }} has {{ $value | humanizeDuration }} left
          description: Replace its file, or see in "plateau status" why it is not renewed.

      - alert: PlateauACMEFailing
        expr: plateau_acme_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Gateway {{ $labels.instance }} cannot get or store a certificate for {{ $labels.name }}
          description: Any that it has keeps serving until it expires. "plateau status" has the reason.

      - alert: PlateauPanics
        expr: sum by (job, instance) (plateau_connection_errors_total{cause="panic"} or plateau_requests_total{cause="panic"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Gateway {{ $labels.instance }} has recovered from a panic since it started
          description: This is a bug in Plateau. Its log has the stack.

      - alert: PlateauTelemetryLost
        expr: |
          rate(plateau_access_log_dropped_total[5m]) > 0
          or sum by (job, instance) (rate(plateau_trace_spans_total{outcome!="exported"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Gateway {{ $labels.instance }} is losing log lines or spans
          description: Their destination is slow or gone. Requests are not affected.
