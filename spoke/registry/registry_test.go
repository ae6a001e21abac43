package registry_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/nodes"
	"github.com/hubward/hubward/spoke/registry"
)

func selection(name string, on []*nodes.Node, registries ...string) nodes.Selection {
	config := &spokev1.RegistryConfig{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, r := range registries {
		config.Spec.Registries = append(config.Spec.Registries, spokev1.Registry{Name: r})
	}
	return nodes.Selection{Object: config, Nodes: on}
}

func TestAConflictCostsOnlyThatRegistryOnThatNode(t *testing.T) {
	g := NewWithT(t)
	info := spokev1.NodeInfo{Runtime: spokev1.RuntimeContainerd}
	shared, own := &nodes.Node{Name: "shared", Info: info}, &nodes.Node{Name: "own", Info: info}
	plans := registry.Capability{}.Plan([]nodes.Selection{
		selection("first", []*nodes.Node{shared}, "docker.io"),
		selection("second", []*nodes.Node{own, shared}, "docker.io", "quay.io"),
		selection("third", []*nodes.Node{shared}, "quay.io"),
	})

	g.Expect(plans[0].Shares["shared"].Fault).To(BeNil())
	g.Expect(plans[1].Shares["own"].Fault).To(BeNil())
	g.Expect(plans[1].Shares["own"].Entry.Registries).To(HaveLen(2))
	g.Expect(plans[1].Shares["shared"].Entry.Registries).To(ConsistOf(HaveField("Name", "quay.io")))
	g.Expect(plans[1].Shares["shared"].Fault.Message).To(HavePrefix("the RegistryConfig first also names docker.io"))
	g.Expect(plans[2].Shares["shared"].Entry).To(BeNil())
	g.Expect(plans[2].Shares["shared"].Fault.Message).To(HavePrefix("the RegistryConfig second also names quay.io"))
}
