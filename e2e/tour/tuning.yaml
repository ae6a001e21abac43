apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: demo-events}
spec:
  placement:
    clusterSelector: {matchLabels: {region: eu}}
  template:
    sysctls:
      fs.inotify.max_queued_events: "65536"
