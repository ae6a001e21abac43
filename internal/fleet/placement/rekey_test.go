package placement

import (
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// unkeyedHash is what format version 1 stored for mirror(needsLogin) with the password "one".
const unkeyedHash = 9906181964619876417

func keyedCatalog(key, password string, changes ...change) *Catalog {
	catalog := NewCatalog("hub")
	catalog.setPolicy(registries, mirror(changes...), false)
	catalog.setSecret(login("hub", password), false)
	catalog.Decide(mirrorKey, edge, rollout.Observed{}) // What was rendered before the key must not last.
	catalog.SetDigestKey([]byte(key))
	return catalog
}

func TestOnlyAHashThatCoversASecretIsKeyed(t *testing.T) {
	g := NewWithT(t)
	hash := func(key string, changes ...change) uint64 {
		_, apply := keyedCatalog(key, "one", changes...).Decide(mirrorKey, edge, rollout.Observed{})
		return apply.GetHash()
	}
	g.Expect(hash("a", needsLogin)).NotTo(BeElementOf(hash("b", needsLogin), uint64(unkeyedHash)))
	g.Expect(hash("a")).To(Equal(hash("b")))
}

func TestAnUnkeyedHashCountsUntilItIsReplaced(t *testing.T) {
	suspended := func(p *hubv1.RegistryPolicy) { p.Spec.Suspend = true }
	old := rollout.Observed{Exists: true, Hash: unkeyedHash}
	for name, tc := range map[string]struct {
		catalog *Catalog
		counts  bool
		want    Action
	}{
		"the same content is sent again":                {keyedCatalog("a", "one", needsLogin), true, Apply},
		"also while the policy is suspended":            {keyedCatalog("a", "one", needsLogin, suspended), true, Apply},
		"but other content does not pass a suspension":  {keyedCatalog("a", "two", needsLogin, suspended), false, Keep},
		"and other content is not taken to be in place": {keyedCatalog("a", "two", needsLogin), false, Apply},
	} {
		t.Run(name, func(t *testing.T) {
			g, policy := NewWithT(t), tc.catalog.Policy(mirrorKey)
			hash, _ := policy.Check(policy.Plan.Head, edge, old)
			unchanged := hash == old.Hash
			g.Expect(unchanged).To(Equal(tc.counts))

			action, apply := tc.catalog.Decide(mirrorKey, edge, old)
			g.Expect(action).To(Equal(tc.want))
			if action == Apply {
				g.Expect(apply.GetKey().GetName()).To(Equal(mirrorKey.Name))
				g.Expect(apply.GetHash()).To(Equal(policy.Head().Check(edge).Hash))
			}
		})
	}
}
