# kind's nodes share your machine's kernel. Each has its own net.* settings; most
# others would change your machine.
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata:
  name: demo-backlog
spec:
  placement:
    clusterSelector:
      matchLabels: {region: eu}
  template:
    sysctls:
      net.core.somaxconn: "8192"
