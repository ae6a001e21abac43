# The rules of the chart's PrometheusRule. A Prometheus without the operator can
# take this file as it is.
groups:
  - name: hubward-spoke
    rules:
      - alert: HubwardSpokeDown
        expr: absent(hubward_build_info{program="hubward-spoke"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The spoke is not running, or is not scraped.
          description: Nodes keep what they have. New nodes get nothing, and drift is not repaired. See the spoke's pods and their logs.
      - alert: HubwardHubUnreachable
        expr: max by (cluster) (hubward_link_connected) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A cluster has no stream to its hub.
          description: "{{ $labels.cluster }} keeps what it holds, and gets no changes. See the events of the ConfigMap hubward-spoke, and the spoke's log."
      - alert: HubwardDriftKeepsReturning
        expr: sum by (kind) (increase(hubward_delivery_drift_repairs_total[15m])) > 3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Something keeps changing what the hub delivered.
          description: "Objects of kind {{ $labels.kind }} are repaired again and again. The DriftRepaired events name them."
