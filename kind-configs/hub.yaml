# The hub. Spokes reach its gateway at hubward-hub-control-plane:30443, on the
# Docker network that all of kind's nodes share.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: hubward-hub
nodes:
  - role: control-plane
