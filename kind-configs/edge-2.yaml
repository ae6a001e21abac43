# A spoke of one node.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: hubward-edge-2
nodes:
  - role: control-plane
# containerd reads what a RegistryPolicy writes only if it is told where to look.
containerdConfigPatches:
  - |
    [plugins."io.containerd.grpc.v1.cri".registry]
      config_path = "/etc/containerd/certs.d"
