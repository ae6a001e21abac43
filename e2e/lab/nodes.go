package lab

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hubward/hubward/e2e/lab/internal/kubelet"
	"github.com/hubward/hubward/e2e/lab/internal/nodetree"
)

// Container runtimes, as nodes report them.
const (
	Containerd = "containerd://2.1.4"
	CRIO       = "cri-o://1.34.1"
	Docker     = "docker://28.2.2"
)

// Node is a simulated node: amd64, with 8 CPUs and 32 GiB. A Node that is
// created in any other way gets a folder and pods too.
type Node struct {
	Name string
	// Runtime is what the node reports, and what its folder is laid out for.
	// Empty means Containerd.
	Runtime string
	Labels  map[string]string
	Taints  []corev1.Taint
	// OSImage and KubeletVersion replace what the node reports by default.
	OSImage, KubeletVersion string

	// Root is a folder of the caller's own, in which the lab lays out nothing.
	Root string
	// Prepare may change the node's folder before the Node exists.
	Prepare func(root string) error
	// Wrapper is a command that runs the agent's, such as nsenter with its flags.
	Wrapper []string
}

// StandardNodes returns node-a, node-b and node-c, with containerd, CRI-O and
// Docker.
func StandardNodes() []Node {
	return []Node{{Name: "node-a", Runtime: Containerd}, {Name: "node-b", Runtime: CRIO}, {Name: "node-c", Runtime: Docker}}
}

// AddNodes creates ready Nodes. To remove one, delete its Node.
func (c *Cluster) AddNodes(ctx context.Context, nodes ...Node) error {
	for _, node := range nodes {
		if err := c.addNode(ctx, node); err != nil {
			return fmt.Errorf("adding the node %s to %s: %w", node.Name, c.Name, err)
		}
	}
	return nil
}

// NodePath returns where a node's file lies on this machine. With no elements,
// it returns the node's root.
func (c *Cluster) NodePath(node string, elements ...string) string {
	return filepath.Join(c.kubelet.NodeRoot(node), filepath.Join(elements...))
}

func (c *Cluster) addNode(ctx context.Context, node Node) error {
	node.Runtime = cmp.Or(node.Runtime, Containerd)
	if node.Root == "" {
		node.Root = filepath.Join(c.kubelet.NodeDir, node.Name)
		if err := nodetree.Write(node.Root, node.Runtime); err != nil {
			return err
		}
	}
	root, err := filepath.Abs(node.Root)
	if err == nil && node.Prepare != nil {
		err = node.Prepare(root)
	}
	if err != nil {
		return err
	}
	c.kubelet.SetMachine(node.Name, kubelet.Machine{Root: root, Wrapper: node.Wrapper})
	return c.Client.Create(ctx, node.object())
}

func (n Node) object() *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name},
		Spec:       corev1.NodeSpec{Taints: n.Taints},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  []corev1.NodeCondition{kubelet.ReadyCondition()},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem:         cmp.Or(n.Labels[corev1.LabelOSStable], "linux"),
				Architecture:            "amd64",
				ContainerRuntimeVersion: n.Runtime,
				OSImage:                 cmp.Or(n.OSImage, "Hubward lab (simulated node)"),
				KubeletVersion:          cmp.Or(n.KubeletVersion, "v1.34.3"),
			},
		},
	}
	object.Labels = labels.Merge(kubelet.WellKnownLabels(object), n.Labels)
	return object
}
