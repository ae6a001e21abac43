# The nodes of the clusters in Europe allow more file watches.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata:
  name: demo-watches
spec:
  placement:
    clusterSelector:
      matchLabels: {region: eu}
  template:
    sysctls:
      fs.inotify.max_user_watches: "524288"
