package fleet

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: "1"}
}

// fixture is a policy that needs a Secret. Cluster a is ready, b has failed, and
// c is ready with an earlier version of the Secret.
type fixture struct {
	policy *hubv1.RegistryPolicy
	secret *corev1.Secret
	rest   []client.Object
	model  *Model
}

func newFixture(g *WithT) *fixture {
	m := &fixture{model: New("hub"), policy: &hubv1.RegistryPolicy{ObjectMeta: named("mirror")}, secret: &corev1.Secret{ObjectMeta: named("login")}}
	m.secret.Namespace, m.secret.Labels, m.secret.Data = "hub", map[string]string{hubv1.ShareLabel: "true"}, map[string][]byte{"password": []byte("hunter2")}
	m.policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	m.policy.Spec.Template.Registries = []spokev1.Registry{{Name: "example.com", Connection: spokev1.Connection{CredentialsSecretRef: &spokev1.LocalReference{Name: "login"}}}}
	m.policy.Status.Clusters = &hubv1.ClusterCount{Selected: 3, Ready: 1, Failed: 1, Progressing: 1}

	catalog, key := placement.NewCatalog("hub"), kinds.OfPolicy(m.policy).Key(m.policy)
	catalog.Add(m.secret, m.policy)
	hash, fault := catalog.Policy(key).Check(catalog.Policy(key).Plan.Head, &hubv1.Spoke{}, rollout.Observed{})
	g.Expect(fault).To(BeNil())
	for name, status := range map[string]*linkv1.ObjectStatus{
		"a": {Hash: hash, State: linkv1.State_STATE_READY},
		"b": {Hash: hash, State: linkv1.State_STATE_FAILED, Causes: []*linkv1.Cause{{Node: "node-1", Reason: "DiskFull"}}},
		"c": {Hash: hash + 1, State: linkv1.State_STATE_READY},
	} {
		status.Key = wire.Key(key)
		reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: name}}
		g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{status})).To(Succeed())
		m.rest = append(m.rest, &hubv1.Spoke{ObjectMeta: named(name)}, reported)
	}
	return m
}

// states updates the model as a user would see it who may not read some kinds. It
// returns the first letter of each place's state.
func (m *fixture) states(missing ...string) string {
	objects := slices.DeleteFunc(append(slices.Clone(m.rest), m.policy, m.secret), func(obj client.Object) bool {
		_, isReport := obj.(*hubv1.SpokeReport)
		return (isReport && slices.Contains(missing, ReportKind)) || (obj == client.Object(m.secret) && slices.Contains(missing, SecretKind))
	})
	m.model = m.model.Update(objects)
	m.model.Missing = sets.New(missing...)
	var letters []byte
	for _, place := range m.model.Places(m.model.SortedPolicies()[0]) {
		letters = append(letters, place.State[0])
	}
	return string(letters)
}

func TestPlaces(t *testing.T) {
	for name, c := range map[string]struct {
		missing []string
		status  func(*hubv1.PolicyStatus)
		want    string
	}{
		"with every right":                                             {want: "RFP"},
		"without a kind that it does not need":                         {missing: []string{RevisionKind, ConfigMapKind}, want: "RFP"},
		"without Secrets, what the hub's counts contradict is unknown": {missing: []string{SecretKind}, want: "UFU"},
		"without Secrets, what the counts confirm is shown": {
			missing: []string{SecretKind}, want: "RFR",
			status: func(s *hubv1.PolicyStatus) { s.Clusters.Ready, s.Clusters.Progressing = 2, 0 },
		},
		"without Secrets, one that the hub lacks too still fails": {
			missing: []string{SecretKind}, want: "FFF",
			status: func(s *hubv1.PolicyStatus) {
				s.Conditions = []metav1.Condition{{Type: "Ready", Reason: "ReferenceNotShared"}}
			},
		},
		"counts of another generation prove nothing": {
			missing: []string{SecretKind}, want: "UUU",
			status: func(s *hubv1.PolicyStatus) { s.ObservedGeneration = -1 },
		},
		"without reports": {missing: []string{ReportKind}, want: "UUU"},
		"without reports, when the hub counts all alike": {
			missing: []string{ReportKind}, want: "RRR",
			status: func(s *hubv1.PolicyStatus) { s.Clusters = &hubv1.ClusterCount{Selected: 3, Ready: 3} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			m := newFixture(g)
			if c.status != nil {
				c.status(&m.policy.Status)
			}
			g.Expect(m.states(c.missing...)).To(Equal(c.want))
		})
	}
}

func TestUpdateFollowsEditsAndDeletions(t *testing.T) {
	g := NewWithT(t)
	m := newFixture(g)
	g.Expect(m.states()).To(Equal("RFP"))

	m.secret = m.secret.DeepCopy()
	m.secret.ResourceVersion, m.secret.Data["password"] = "2", []byte("another")
	g.Expect(m.states()).To(Equal("PPP"))

	m.rest = slices.DeleteFunc(m.rest, func(obj client.Object) bool { return obj.GetName() == "b" })
	g.Expect(m.states()).To(Equal("PP"))
}

func TestAReportThatCannotBeUnpackedCountsAsEmpty(t *testing.T) {
	g := NewWithT(t)
	m := newFixture(g)
	m.rest = append(m.rest, &hubv1.SpokeReport{ObjectMeta: named("a"), Packed: []byte("not gzip")})
	g.Expect(m.states()).To(Equal("PFP"))
	g.Expect(m.model.CheckReport("a")).To(MatchError(ContainSubstring("unpacking the SpokeReport a")))
}

func TestAProposalLeavesTheModelAsItIs(t *testing.T) {
	g := NewWithT(t)
	m := newFixture(g)
	m.states()
	narrowed, key := m.policy.DeepCopy(), kinds.OfPolicy(m.policy).Key(m.policy)
	narrowed.Spec.Placement = hubv1.Placement{ClusterNames: []string{"b"}}

	after := m.model.CatalogWith([]client.Object{narrowed})
	g.Expect(after.Targets(after.Policy(key))).To(ConsistOf(HaveField("Cluster", "b")))
	g.Expect(m.model.Places(m.model.Catalog.Policy(key))).To(HaveLen(3))
}
