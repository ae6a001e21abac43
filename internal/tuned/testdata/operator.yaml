apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: queue-workers
spec:
  profile:
    - name: queue-workers
      data: |
        [main]
        summary=Nodes that hold many connections
        include=openshift-node
        [sysctl]
        net.core.somaxconn=>8192  # the listen backlog
  recommend:
    - {profile: queue-workers, priority: 30}
