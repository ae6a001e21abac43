# A spoke with workers, and so with capacity to lend.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: hubward-edge-1
nodes:
  - role: control-plane
  - role: worker
  - role: worker
# containerd reads what a RegistryPolicy writes only if it is told where to look.
containerdConfigPatches:
  - |
    [plugins."io.containerd.grpc.v1.cri".registry]
      config_path = "/etc/containerd/certs.d"
