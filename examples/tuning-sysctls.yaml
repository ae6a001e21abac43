# Every node of every cluster allows more file watches.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata:
  name: file-watches
spec:
  placement:
    clusterSelector: {}
  template:
    sysctls:
      fs.inotify.max_user_watches: "524288"
