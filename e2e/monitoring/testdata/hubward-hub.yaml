# Cases for `promtool test rules`. Each says which alerts fire at some moments.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy fleet, with a revoked cluster, a suspended policy and an old CA
    interval: 1m
    input_series:
      - {series: 'hubward_policies{kind="TuningPolicy", state="ready"}', values: 1x200}
      - {series: 'hubward_spoke_connected{spoke="a", reason="Streaming"}', values: 1x200}
      - {series: 'hubward_spoke_connected{spoke="b", reason="Revoked"}', values: 0x200}
      - {series: 'hubward_spoke_connected{spoke="c", reason="NotEnrolled"}', values: 0x200}
      - {series: 'hubward_policy_status{kind="TuningPolicy", policy="p", state="stalled", reason="Suspended"}', values: 1x200}
      - {series: 'hubward_policy_clusters{kind="TuningPolicy", policy="p", state="progressing"}', values: 3x60 0x10 3x100}
      - {series: 'hubward_rollout_phase{kind="TuningPolicy", policy="p", phase="Soaking", stage="canary"}', values: 1x200}
      - {series: 'hubward_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 2592000x200}
      - {series: 'hubward_certificate_expiry_timestamp_seconds{certificate="previous_ca"}', values: 86400x200}
      - {series: 'hubward_enrollments_total{code="Unauthenticated"}', values: 0+5x200}
      - {series: 'hubward_enrollments_total{code="Unavailable"}', values: 0x140 0+5x5 25x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 150m, exp_samples: []}

  - name: the leader is gone
    interval: 1m
    input_series:
      - {series: 'hubward_policies{kind="TuningPolicy", state="ready"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m, exp_samples: []}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 17m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="HubwardNoLeader", alertstate="firing", severity="critical"}'}

  - name: one cluster of three goes, whose reason and leader change, and then another
    interval: 1m
    input_series:
      - {series: 'hubward_policies{kind="TuningPolicy", state="ready"}', values: 1x60}
      - {series: 'hubward_spoke_connected{spoke="a", reason="GatewayLost", pod="one"}', values: 0x15 stale}
      - {series: 'hubward_spoke_connected{spoke="a", reason="Disconnected", pod="two"}', values: _x15 0x45}
      - {series: 'hubward_spoke_connected{spoke="b", reason="Streaming"}', values: 1x39 stale}
      - {series: 'hubward_spoke_connected{spoke="b", reason="Disconnected"}', values: _x40 0x20}
      - {series: 'hubward_spoke_connected{spoke="c", reason="Streaming"}', values: 1x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - &a {value: 1, labels: 'ALERTS{alertname="HubwardSpokeDisconnected", alertstate="firing", severity="warning", spoke="a"}'}
      - expr: ALERTS{alertstate="firing"}
        eval_time: 50m
        exp_samples:
          - *a
          - {value: 1, labels: 'ALERTS{alertname="HubwardMostSpokesDisconnected", alertstate="firing", severity="critical"}'}

  - name: policies in trouble
    interval: 1m
    input_series:
      - {series: 'hubward_policies{kind="TuningPolicy", state="ready"}', values: 1x130}
      - {series: 'hubward_rollout_phase{kind="TuningPolicy", policy="p", phase="RolledBack", stage="canary"}', values: 1x130}
      - {series: 'hubward_policy_status{kind="TuningPolicy", policy="p", state="stalled", reason="RolledBack"}', values: 1x130}
      - {series: 'hubward_policy_status{kind="TuningPolicy", policy="q", state="stalled", reason="WithdrawalHeld"}', values: 1x130}
      - {series: 'hubward_policy_clusters{kind="TuningPolicy", policy="r", state="progressing"}', values: 2x130}
    alert_rule_test:
      - alertname: HubwardRolloutFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {kind: TuningPolicy, policy: p, phase: RolledBack, severity: warning}
            exp_annotations:
              summary: A revision has failed, or was undone.
              description: The TuningPolicy p is RolledBack. Its status names the cause. Edit it, or run hubward rollout retry.
    promql_expr_test:
      - expr: count by (alertname, policy) (ALERTS{alertstate="firing"})
        eval_time: 125m
        exp_samples:
          - {value: 1, labels: '{alertname="HubwardRolloutFailed", policy="p"}'}
          - {value: 1, labels: '{alertname="HubwardPolicyStalled", policy="q"}'}
          - {value: 1, labels: '{alertname="HubwardPolicyNotConverging", policy="r"}'}

  - name: cert-manager has stopped
    interval: 1m
    input_series:
      - {series: 'hubward_policies{kind="TuningPolicy", state="ready"}', values: 1x70}
      - {series: 'hubward_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 864000x70}
      - {series: 'hubward_enrollments_total{code="Unavailable"}', values: 0+2x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="HubwardCertificateExpiring"}'}
          - {value: 1, labels: '{alertname="HubwardEnrollmentFailing"}'}
