# The rules of the chart's PrometheusRule. A Prometheus without the operator can
# take this file as it is.
groups:
  - name: hubward-hub
    rules:
      - alert: HubwardNoLeader
        expr: absent(hubward_policies)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the hub leads, or none is scraped.
          description: Statuses, rollouts and deletions stand still. Clusters keep what they hold. See the hub's pods and their logs.
      - alert: HubwardMostSpokesDisconnected
        expr: |-
          count(max by (spoke) (hubward_spoke_connected{reason!~"Revoked|NotEnrolled"}) == 0) > 1
          and avg(max by (spoke) (hubward_spoke_connected{reason!~"Revoked|NotEnrolled"})) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most clusters cannot reach the hub.
          description: "{{ $value }} clusters are disconnected. Check the gateway's Service, its address and its certificate."
      - alert: HubwardSpokeDisconnected
        expr: max by (spoke) (hubward_spoke_connected{reason!~"Revoked|NotEnrolled"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A cluster is disconnected.
          description: "{{ $labels.spoke }} keeps what it holds, and gets no changes. See: kubectl describe spoke {{ $labels.spoke }}"
      - alert: HubwardRolloutFailed
        expr: max by (kind, policy, phase) (hubward_rollout_phase{phase=~"Halted|RollingBack|RollbackBlocked|RolledBack"})
        labels: {severity: warning}
        annotations:
          summary: A revision has failed, or was undone.
          description: "The {{ $labels.kind }} {{ $labels.policy }} is {{ $labels.phase }}. Its status names the cause. Edit it, or run hubward rollout retry."
      - alert: HubwardPolicyStalled
        expr: max by (kind, policy, reason) (hubward_policy_status{state="stalled", reason!~"Suspended|Halted|RolledBack"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A policy needs a person.
          description: "The {{ $labels.kind }} {{ $labels.policy }} is stalled: {{ $labels.reason }}. Its Ready condition says what to do."
      - alert: HubwardPolicyNotConverging
        expr: max by (kind, policy) (hubward_policy_clusters{state="progressing"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: A policy's clusters are slow to get ready.
          description: "The {{ $labels.kind }} {{ $labels.policy }} has had clusters on their way for two hours. See the problems in its status."
      - alert: HubwardCertificateExpiring
        expr: min by (certificate) (hubward_certificate_expiry_timestamp_seconds{certificate=~"serving|ca"}) - time() < 14 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: A certificate of the hub is not being renewed.
          description: "The {{ $labels.certificate }} certificate has less than 14 days left. After that no cluster can connect. See cert-manager's Certificates in the hub's namespace."
      - alert: HubwardEnrollmentFailing
        expr: sum(rate(hubward_enrollments_total{code="Unavailable"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The hub cannot get certificates signed.
          description: Clusters can neither join nor renew, and each is cut off when its certificate expires. See the hub's log, cert-manager and the issuer.
