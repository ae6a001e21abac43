# Health checks for Argo CD, which does not read kstatus. Merge them into its ConfigMap:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file examples/argocd/argocd-cm.yaml
# A key cannot hold a wildcard, so each kind has its own.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.hub.hubward.dev_Spoke: &kstatus |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for Hubward to see this generation"}
    end

    local byReason = {
      -- These wait for a person, by somebody's choice.
      AwaitingApproval = "Suspended",
      Paused = "Suspended",
      Revoked = "Suspended",
      Suspended = "Suspended",
      -- A Spoke that has yet to join, and one that was lost.
      NotEnrolled = "Progressing",
      NoStream = "Progressing",
      Disconnected = "Degraded",
      GatewayLost = "Degraded",
      NoTunnel = "Degraded",
      ReportNotSaved = "Degraded",
    }
    local health = "Progressing"
    if ready.status == "True" then
      health = "Healthy"
    elseif byReason[ready.reason] then
      health = byReason[ready.reason]
    elseif conditions.Stalled and conditions.Stalled.status == "True" then
      health = "Degraded"
    end
    return {status = health, message = ready.message}
  resource.customizations.health.spoke.hubward.dev_Flavor: *kstatus
  resource.customizations.health.spoke.hubward.dev_Discovery: *kstatus
  resource.customizations.health.spoke.hubward.dev_Solver: *kstatus
  resource.customizations.health.spoke.hubward.dev_Reservation: *kstatus
  resource.customizations.health.hub.hubward.dev_JoinToken: |
    -- A spent or expired token has done no harm, so it degrades no application.
    local used = (obj.status or {}).used or 0
    return {status = "Healthy", message = used .. " of " .. obj.spec.maxUses .. " uses spent; valid until " .. obj.spec.expiresAt}
  # make generate writes the rest, from the table of policy kinds.
  resource.customizations.health.hub.hubward.dev_RegistryPolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_RegistryConfig: *kstatus
  resource.customizations.health.hub.hubward.dev_TuningPolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_Tuning: *kstatus
  resource.customizations.health.hub.hubward.dev_FunctionPolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_Function: *kstatus
  resource.customizations.health.hub.hubward.dev_RecommendationPolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_RecommendationRule: *kstatus
  resource.customizations.health.hub.hubward.dev_BundlePolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_Bundle: *kstatus
  resource.customizations.health.hub.hubward.dev_ClusterBundlePolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_ClusterBundle: *kstatus
  resource.customizations.health.hub.hubward.dev_SpokeUpgradePolicy: *kstatus
  resource.customizations.health.spoke.hubward.dev_SpokeUpgrade: *kstatus
