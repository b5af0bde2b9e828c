# For promtool. One gateway is well, and on another everything goes wrong at once.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: well
    interval: 1m
    input_series:
      - {series: 'up{job="plateau", instance="a"}', values: 1x20}
      - {series: 'up{job="other", instance="b"}', values: 0x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="200", cause="ok"}', values: 0+6000x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="500", cause="ok"}', values: 0+240x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="503", cause="shed"}', values: 0+30x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="429", cause="rate_limited"}', values: 0+600x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="quiet", status="500", cause="ok"}', values: 0+1x20}
      - {series: 'plateau_overload_held_total{job="plateau", instance="a", upstream="u"}', values: 0x15 600 1200 1200 1200 1200}
      - {series: 'plateau_objective_breached{job="plateau", instance="a", route="r"}', values: 0x15 1 1 0 0 0}
      - {series: 'plateau_canary_state{job="plateau", instance="a", route="r", state="running"}', values: 1x20}
      - {series: 'plateau_canary_state{job="plateau", instance="a", route="r", state="rolled_back"}', values: 0x20}
      - {series: 'plateau_upstream_servers_available{job="plateau", instance="a", upstream="u"}', values: 1x20}
      - {series: 'plateau_upstream_breaker_state{job="plateau", instance="a", upstream="u", state="closed"}', values: 1x20}
      - {series: 'plateau_upstream_breaker_state{job="plateau", instance="a", upstream="u", state="open"}', values: 0x20}
      - {series: 'plateau_redis_up{job="plateau", instance="a"}', values: 1x20}
      - {series: 'plateau_limit_fallbacks_total{job="plateau", instance="a", limit="l"}', values: 0x16 9x4}
      - {series: 'plateau_auth_lists_failing{job="plateau", instance="a", auth="users"}', values: 0x20}
      - {series: 'plateau_auth_failed_open_total{job="plateau", instance="a", auth="users"}', values: 0x16 9x4}
      - {series: 'plateau_auth_keys_failing{job="plateau", instance="a", auth="users"}', values: 0x20}
      - {series: 'plateau_auth_allowlist_empty{job="plateau", instance="a", auth="users"}', values: 0x20}
      - {series: 'plateau_self_protection_shed_total{job="plateau", instance="a", reason="heap"}', values: 900x20}
      - {series: 'plateau_evictions_total{job="plateau", instance="a", resource="connections", reason="stalled"}', values: 0x14 500x6}
      - {series: 'plateau_client_limit_refused_total{job="plateau", instance="a", limit="max_requests_per_client"}', values: 0+30x20}
      - {series: 'plateau_connections{job="plateau", instance="a", state="idle"}', values: 79x20}
      - {series: 'plateau_connection_limit{job="plateau", instance="a"}', values: 100x20}
      - {series: 'plateau_connection_errors_total{job="plateau", instance="a", cause="panic"}', values: 0x20}
      - {series: 'plateau_config_last_reload_successful{job="plateau", instance="a"}', values: 1x20}
      - {series: 'plateau_certificate_expiry_timestamp_seconds{job="plateau", instance="a", source="acme"}', values: 400000x20}
      - {series: 'plateau_acme_failing{job="plateau", instance="a"}', values: 0x20}
      - {series: 'plateau_config_info{job="plateau", instance="a", hash="1"}', values: 1x20}
      - {series: 'plateau_config_info{job="plateau", instance="b", hash="1"}', values: 1x20}
      - {series: 'plateau_trace_spans_total{job="plateau", instance="a", outcome="exported"}', values: 0+60x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: ill
    interval: 1m
    input_series:
      - {series: 'up{job="plateau", instance="b"}', values: 0x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="200", cause="ok"}', values: 0+4800x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="500", cause="panic"}', values: 0+600x20}
      - {series: 'plateau_requests_total{job="plateau", instance="a", route="r", status="503", cause="shed"}', values: 0+600x20}
      - {series: 'plateau_overload_held_total{job="plateau", instance="a", upstream="u"}', values: 0+600x20}
      - {series: 'plateau_objective_breached{job="plateau", instance="a", route="r"}', values: 1x20}
      - {series: 'plateau_canary_state{job="plateau", instance="a", route="r", state="rolled_back"}', values: 1x20}
      - {series: 'plateau_upstream_servers_available{job="plateau", instance="a", upstream="u"}', values: 0x20}
      - {series: 'plateau_upstream_breaker_state{job="plateau", instance="a", upstream="u", state="closed"}', values: 0x20}
      - {series: 'plateau_redis_up{job="plateau", instance="a"}', values: 0x20}
      - {series: 'plateau_limit_fallbacks_total{job="plateau", instance="a", limit="l"}', values: 0+60x20}
      - {series: 'plateau_auth_lists_failing{job="plateau", instance="a", auth="users"}', values: 1x20}
      - {series: 'plateau_auth_failed_open_total{job="plateau", instance="a", auth="users"}', values: 0+60x20}
      - {series: 'plateau_auth_keys_failing{job="plateau", instance="a", auth="users"}', values: 1x20}
      - {series: 'plateau_auth_allowlist_empty{job="plateau", instance="a", auth="users"}', values: 1x20}
      - {series: 'plateau_self_protection_shed_total{job="plateau", instance="a", reason="heap"}', values: 0+600x20}
      - {series: 'plateau_evictions_total{job="plateau", instance="a", resource="connections", reason="stalled"}', values: 0+1x20}
      - {series: 'plateau_client_limit_refused_total{job="plateau", instance="a", limit="max_requests_per_client"}', values: 0+600x20}
      - {series: 'plateau_connections{job="plateau", instance="a", state="idle"}', values: 50x20}
      - {series: 'plateau_connections{job="plateau", instance="a", state="active"}', values: 40x20}
      - {series: 'plateau_connection_limit{job="plateau", instance="a"}', values: 100x20}
      - {series: 'plateau_config_last_reload_successful{job="plateau", instance="a"}', values: 0x20}
      - {series: 'plateau_certificate_expiry_timestamp_seconds{job="plateau", instance="a", source="file"}', values: 400000x20}
      - {series: 'plateau_acme_failing{job="plateau", instance="a"}', values: 1x20}
      - {series: 'plateau_config_info{job="plateau", instance="a", hash="1"}', values: 1x20}
      - {series: 'plateau_config_info{job="plateau", instance="b", hash="2"}', values: 1x20}
      - {series: 'plateau_trace_spans_total{job="plateau", instance="a", outcome="failed"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PlateauErrors"}', value: 1}
          - {labels: '{alertname="PlateauShedding"}', value: 1}
          - {labels: '{alertname="PlateauHolding"}', value: 1}
          - {labels: '{alertname="PlateauObjectiveBreached"}', value: 1}
          - {labels: '{alertname="PlateauCanaryRolledBack"}', value: 1}
          - {labels: '{alertname="PlateauNoServers"}', value: 1}
          - {labels: '{alertname="PlateauBreakerOpen"}', value: 1}
          - {labels: '{alertname="PlateauRedisDown"}', value: 1}
          - {labels: '{alertname="PlateauLimitNotShared"}', value: 1}
          - {labels: '{alertname="PlateauListsFailing"}', value: 1}
          - {labels: '{alertname="PlateauFailingOpen"}', value: 1}
          - {labels: '{alertname="PlateauKeysFailing"}', value: 1}
          - {labels: '{alertname="PlateauAllowListEmpty"}', value: 1}
          - {labels: '{alertname="PlateauDown"}', value: 1}
          - {labels: '{alertname="PlateauGatewayOverloaded"}', value: 1}
          - {labels: '{alertname="PlateauEvicting"}', value: 1}
          - {labels: '{alertname="PlateauClientLimited"}', value: 1}
          - {labels: '{alertname="PlateauConnectionsNearLimit"}', value: 1}
          - {labels: '{alertname="PlateauReloadFailed"}', value: 1}
          - {labels: '{alertname="PlateauConfigsDiffer"}', value: 1}
          - {labels: '{alertname="PlateauCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PlateauACMEFailing"}', value: 1}
          - {labels: '{alertname="PlateauPanics"}', value: 1}
          - {labels: '{alertname="PlateauTelemetryLost"}', value: 1}
