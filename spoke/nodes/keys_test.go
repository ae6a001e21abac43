package nodes

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
)

func TestAPausedNodeStateGetsTheKeysOfItsOwnEntries(t *testing.T) {
	g := NewWithT(t)
	private, err := nodestate.KEM.GenerateKey()
	g.Expect(err).NotTo(HaveOccurred())
	specOf := func(version string) spokev1.NodeStateSpec {
		ref := spokev1.ReferenceVersion{Kind: spokev1.SecretReference, Name: "login", Version: version}
		return spokev1.NodeStateSpec{Entries: []spokev1.NodeEntry{{References: []spokev1.ReferenceVersion{ref}}}}
	}
	n := &nodeView{state: &spokev1.NodeState{Spec: specOf("1")}}
	n.state.Annotations = map[string]string{spokev1.ManagedAnnotation: "false"}
	n.state.Status.PublicKey = private.PublicKey().Bytes()
	c := &compilation{masterKey: nodestate.MasterKey("master")}

	spec := c.withKeys(t.Context(), n, specOf("2"))
	g.Expect(spec.Entries).To(Equal(specOf("1").Entries))
	held := spec.Entries[0].References[0]
	g.Expect(nodestate.OpenKeys(&spec, private)).To(Equal(map[spokev1.ReferenceVersion][]byte{held: c.masterKey.KeyOf(held)}))

	n.state.Spec = spec
	g.Expect(c.withKeys(t.Context(), n, specOf("2"))).To(Equal(spec), "nothing is written again")
}

func TestOnlyAnAgentThatCannotDecryptKeepsItsPresentEntriesReadable(t *testing.T) {
	g := NewWithT(t)
	ref := spokev1.ReferenceVersion{Kind: spokev1.SecretReference, Name: "login", Version: "1"}
	n := &nodeView{agent: &corev1.Pod{}, state: &spokev1.NodeState{}}
	n.state.Spec.Entries = []spokev1.NodeEntry{{References: []spokev1.ReferenceVersion{ref}}}
	c := &compilation{masterKey: nodestate.MasterKey("master"), references: referenceData{ref: {"password": []byte("s3cret")}}}
	readable := func() bool {
		_, ok := c.agentSecret(&view{nodes: []*nodeView{n}}).Get(ref, nil)
		return ok
	}

	g.Expect(readable()).To(BeTrue())
	n.agent.Labels = map[string]string{decryptsLabel: "true"}
	g.Expect(readable()).To(BeFalse())
}
