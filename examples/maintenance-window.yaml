# Stores change only between two and five at night, from Monday to Thursday, each
# in the time zone of its Spoke:
#   kubectl patch spoke edge-1 --type merge --patch '{"spec": {"timeZone": "America/Chicago"}}'
apiVersion: hub.hubward.dev/v1alpha1
kind: MaintenanceWindow
metadata:
  name: store-nights
spec:
  clusterSelector:
    matchLabels: {tier: store}
  schedule: "0 2 * * 1-4"
  duration: 3h
