# Cases for `promtool test rules`. Each says which alerts fire at some moments.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a short outage, and one burst of drift
    interval: 1m
    input_series:
      - {series: 'hubward_build_info{program="hubward-spoke"}', values: 1x60}
      - {series: 'hubward_link_connected{cluster="a"}', values: 1x30 0x30}
      - {series: 'hubward_delivery_drift_repairs_total{kind="Tuning"}', values: 0x10 50x50}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 55m, exp_samples: []}

  - name: the spoke is gone from a cluster that is also the hub
    interval: 1m
    input_series:
      - {series: 'hubward_build_info{program="hubward-hub"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {value: 1, labels: '{alertname="HubwardSpokeDown"}'}

  - name: one of two clusters is cut off, and another controller fights the spoke
    interval: 1m
    input_series:
      - {series: 'hubward_build_info{program="hubward-spoke"}', values: 1x60}
      - {series: 'hubward_link_connected{cluster="a"}', values: 1x60}
      - {series: 'hubward_link_connected{cluster="b"}', values: 0x60}
      - {series: 'hubward_delivery_drift_repairs_total{kind="Tuning"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname, cluster, kind) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {value: 1, labels: '{alertname="HubwardHubUnreachable", cluster="b"}'}
          - {value: 1, labels: '{alertname="HubwardDriftKeepsReturning", kind="Tuning"}'}
