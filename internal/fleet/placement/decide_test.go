package placement

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
)

var (
	registries = kinds.Named(spokev1.RegistryConfigKind)
	mirrorKey  = kinds.Key{Kind: spokev1.RegistryConfigKind, Name: "mirror"}
	edge       = &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge", Labels: map[string]string{"region": "eu"}}}
)

type change = func(*hubv1.RegistryPolicy)

// mirror selects edge, and the leader has cleared it.
func mirror(changes ...change) *hubv1.RegistryPolicy {
	p := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: "mirror", Generation: 2}}
	p.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
	p.Spec.Template.Registries = []spokev1.Registry{{Name: "docker.io"}}
	p.Status.ClearedGeneration = 2
	for _, f := range changes {
		f(p)
	}
	return p
}

func needsLogin(p *hubv1.RegistryPolicy) {
	p.Spec.Template.Registries[0].CredentialsSecretRef = &spokev1.LocalReference{Name: "login"}
}

func login(namespace, password string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "login"}, Data: map[string][]byte{"password": []byte(password)}}
}

func TestDecide(t *testing.T) {
	var (
		elsewhere = func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterSelector.MatchLabels["region"] = "us" }
		byName    = func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterNames = []string{"edge"} }
		uncleared = func(p *hubv1.RegistryPolicy) { p.Status.ClearedGeneration = 1 }
		suspended = func(p *hubv1.RegistryPolicy) { p.Spec.Suspend = true }
		deleting  = func(p *hubv1.RegistryPolicy) { p.DeletionTimestamp = new(metav1.Now()) }
		orphaning = func(p *hubv1.RegistryPolicy) { p.Spec.DeletionPolicy = hubv1.DeletionOrphan }
		invalid   = func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterSelector.MatchLabels["a b"] = "c" }
	)
	for name, tc := range map[string]struct {
		policy    *hubv1.RegistryPolicy
		tombstone bool
		want      Action
	}{
		"a selected spoke gets the policy":                 {mirror(), false, Apply},
		"without waiting for the leader":                   {mirror(uncleared), false, Apply},
		"names add to the selector":                        {mirror(elsewhere, byName), false, Apply},
		"a live policy beats its Tombstone":                {mirror(), true, Apply},
		"a spoke that is not selected withdraws":           {mirror(elsewhere), false, Withdraw},
		"but not before the leader has cleared that":       {mirror(elsewhere, uncleared), false, Keep},
		"not even with an old Tombstone":                   {mirror(elsewhere, uncleared), true, Keep},
		"nor while the policy is suspended":                {mirror(elsewhere, suspended), false, Keep},
		"nor because of an invalid selector":               {mirror(invalid), false, Keep},
		"a missing Secret keeps":                           {mirror(needsLogin), false, Keep},
		"an unknown policy is orphaned":                    {nil, false, Orphan},
		"a Tombstone withdraws":                            {nil, true, Withdraw},
		"a policy that is being deleted keeps":             {mirror(deleting, elsewhere), false, Keep},
		"until its Tombstone is there":                     {mirror(deleting, suspended), true, Withdraw},
		"unless that is an old one, and it says to orphan": {mirror(deleting, orphaning), true, Keep},
	} {
		t.Run(name, func(t *testing.T) {
			catalog := NewCatalog("hub")
			if tc.policy != nil {
				catalog.setPolicy(registries, tc.policy, false)
			}
			tombstone := &hubv1.Tombstone{Spec: hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference(mirrorKey)}}
			catalog.setTombstone(tombstone, !tc.tombstone)
			action, _ := catalog.Decide(mirrorKey, edge, rollout.Observed{})
			NewWithT(t).Expect(action).To(Equal(tc.want))
		})
	}
}

func TestTheHashFollowsContentAlone(t *testing.T) {
	g := NewWithT(t)
	compiled := func(secret *corev1.Secret, changes ...change) *Policy {
		catalog := NewCatalog("hub")
		catalog.setPolicy(registries, mirror(append(changes, needsLogin)...), false)
		catalog.setSecret(secret, false)
		return catalog.Policy(mirrorKey)
	}
	hash := func(p *Policy) uint64 {
		return p.serve(Target{Spoke: edge}, rollout.Observed{}).Apply.GetHash()
	}
	original := compiled(login("hub", "one"))
	// Spokes store this value, so another would send the whole fleet everything again.
	g.Expect(hash(original)).To(Equal(uint64(10177534610564381623)))

	restored := compiled(login("hub", "one"), func(p *hubv1.RegistryPolicy) { p.UID, p.Generation, p.Status = "new", 1, hubv1.PolicyStatus{} })
	g.Expect(hash(restored)).To(Equal(hash(original)))

	rotated := compiled(login("hub", "two"))
	g.Expect(hash(rotated)).NotTo(Equal(hash(original)))
	g.Expect(rotated.Plan.Head).To(Equal(original.Plan.Head))

	g.Expect(compiled(login("another-namespace", "one")).Fault()).To(HaveField("Reason", "ReferenceNotShared"))
}
