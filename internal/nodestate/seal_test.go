package nodestate_test

import (
	"crypto/hpke"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
)

func login(name, version string) spokev1.ReferenceVersion {
	return spokev1.ReferenceVersion{Kind: spokev1.SecretReference, Name: name, Version: version}
}

func needing(refs ...spokev1.ReferenceVersion) []spokev1.NodeEntry {
	return []spokev1.NodeEntry{{References: refs}, {References: refs}}
}

func newAgentKey(g Gomega) hpke.PrivateKey {
	key, err := nodestate.KEM.GenerateKey()
	g.Expect(err).NotTo(HaveOccurred())
	return key
}

func TestANodeOpensOnlyWhatItsEntriesName(t *testing.T) {
	g, master := NewWithT(t), nodestate.MasterKey("master")
	ours, rotated, theirs := login("ours", "1"), login("ours", "2"), login("theirs", "1")
	data := map[string][]byte{"password": []byte("s3cret")}
	secret := nodestate.AgentSecret{}
	for _, ref := range []spokev1.ReferenceVersion{ours, rotated, theirs} {
		secret.PutEncrypted(ref, data, master.KeyOf(ref))
	}
	g.Expect(secret).NotTo(ContainElement(ContainSubstring("s3cret")))

	agent, spec := newAgentKey(g), spokev1.NodeStateSpec{Entries: needing(ours)}
	var err error
	spec.Keys, err = master.SealKeys(spec.Entries, agent.PublicKey().Bytes(), nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(nodestate.OpenKeys(&spec, newAgentKey(g))).To(BeEmpty())
	keys := nodestate.OpenKeys(&spec, agent)
	g.Expect(keys).To(HaveLen(1))

	got, ok := secret.Get(ours, keys[ours])
	g.Expect(ok).To(BeTrue())
	g.Expect(got).To(Equal(data))
	for _, ref := range []spokev1.ReferenceVersion{rotated, theirs} {
		for _, key := range [][]byte{nil, keys[ours]} {
			_, ok := secret.Get(ref, key)
			g.Expect(ok).To(BeFalse())
		}
	}
}

func TestNothingIsSealedAgainUnlessItHasChanged(t *testing.T) {
	g, master, ref := NewWithT(t), nodestate.MasterKey("master"), login("a", "1")
	first, second := nodestate.AgentSecret{}, nodestate.AgentSecret{}
	first.PutEncrypted(ref, map[string][]byte{"password": []byte("x")}, master.KeyOf(ref))
	second.PutEncrypted(ref, map[string][]byte{"password": []byte("x")}, master.KeyOf(ref))
	g.Expect(second).To(Equal(first))

	public := newAgentKey(g).PublicKey().Bytes()
	sealed, err := master.SealKeys(needing(ref), public, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(master.SealKeys(needing(ref), public, sealed)).To(BeIdenticalTo(sealed))
	g.Expect(master.SealKeys(needing(login("a", "2")), public, sealed)).NotTo(Equal(sealed))
	g.Expect(master.SealKeys(needing(ref), newAgentKey(g).PublicKey().Bytes(), sealed)).NotTo(Equal(sealed))
	g.Expect(nodestate.MasterKey("another").SealKeys(needing(ref), public, sealed)).NotTo(Equal(sealed))
	g.Expect(master.SealKeys(nil, public, sealed)).To(BeNil())

	sealed.Data[0]++
	g.Expect(master.SealKeys(needing(ref), public, sealed)).NotTo(Equal(sealed))
	g.Expect(master.SealKeys(needing(ref), []byte("no key"), nil)).Error().To(HaveOccurred())
}

func TestTheSecretOfFormatVersion1Opens(t *testing.T) {
	secret := nodestate.AgentSecret{"b23fb3c6c86126c6": []byte("Secret a"), "b23fb3c6c86126c6_password": []byte("x")}
	got, _ := secret.Get(login("a", "1"), nodestate.MasterKey("master").KeyOf(login("a", "1")))
	NewWithT(t).Expect(got).To(Equal(map[string][]byte{"password": []byte("x")}))
}
