package fleet

import (
	"bytes"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/labelrecord"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/fleet/view"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Everything that the tenant team must not see has this in its name or content.
const hidden = "private"

func sharedIn(namespace, name, content string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{hubv1.ShareLabel: "true"}}, Data: map[string]string{"url": content},
	}
}

func functionIn(namespace, name, config string) *hubv1.FunctionPolicy {
	policy := &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	policy.Spec.Placement.ClusterSelector, policy.Spec.Template.Pulsar.PulsarConfig = &metav1.LabelSelector{}, config
	return policy
}

// sharedHub has two tenants. Of the clusters of team, old has yet to get the new content of a ConfigMap.
func sharedHub(g *WithT) (*Model, *hubv1.FunctionPolicy) {
	own, other := functionIn("team", "app", "broker"), functionIn(hidden, hidden+"-app", hidden+"-broker")
	eu := metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
	contract := &hubv1.Contract{ObjectMeta: named("lent"), Spec: hubv1.ContractSpec{Terms: spokev1.Terms{Buyer: hidden}, Provider: "new", FunctionNamespaces: []string{hidden, "team"}}}
	contract.Status.SealedCredentials, contract.Status.Phase = []byte(hidden), spokev1.ContractActive
	objects := []client.Object{
		own, other, contract, sharedIn("team", "broker", hidden+"-1"), sharedIn(hidden, hidden+"-broker", "1"),
		&hubv1.Contract{ObjectMeta: named(hidden + "-contract"), Spec: hubv1.ContractSpec{Provider: "new", FunctionNamespaces: []string{hidden}}},
		&hubv1.ClusterGrant{ObjectMeta: named("eu"), Spec: hubv1.ClusterGrantSpec{Namespaces: []string{"team", hidden}, ClusterSelector: eu}},
		&hubv1.ClusterGrant{ObjectMeta: named(hidden), Spec: hubv1.ClusterGrantSpec{Namespaces: []string{hidden}}},
		&hubv1.MaintenanceWindow{ObjectMeta: named(hidden), Spec: hubv1.MaintenanceWindowSpec{ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"region": hidden}}}},
		&hubv1.Tombstone{ObjectMeta: named(hidden), Spec: hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference{Kind: "Function", Namespace: hidden, Name: "gone"}}},
	}
	for name, region := range map[string]string{"old": "eu", "new": "eu", hidden + "-cluster": hidden} {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"region": region}, Annotations: map[string]string{hubv1.KeyAnnotation: hidden, "note": hidden}}}
		labelrecord.Record{Checked: spoke.Labels, Passed: labelrecord.Changes{1: {From: map[string]string{"was": hidden}}}, Held: labelrecord.Changes{1: {From: map[string]string{"was": hidden}}}}.Set(spoke)
		objects = append(objects, spoke)
	}
	m := New("hub", objects...)
	m.Catalog.SetDigestKey([]byte(hidden))
	for _, name := range []string{"old", "new"} {
		var statuses []*linkv1.ObjectStatus
		for _, key := range m.Catalog.Keys() {
			_, apply := m.Catalog.Decide(key, m.Catalog.Spoke(name), rollout.Observed{})
			statuses = append(statuses, &linkv1.ObjectStatus{Key: wire.Key(key), Hash: apply.GetHash(), State: linkv1.State_STATE_READY, Causes: []*linkv1.Cause{{Message: key.Name}}})
		}
		obj := &hubv1.SpokeReport{ObjectMeta: named(name), Stream: hubv1.Stream{Replica: hidden}, Offers: []hubv1.ReportedOffer{{BuyerSelector: hidden}}}
		g.Expect(report.Fill(obj, statuses)).To(Succeed())
		m.reports[name] = newSpokeReport(obj)
		m.Catalog.Add(sharedIn("team", "broker", hidden+"-2"))
	}
	return m, own
}

func TestATenantSeesItsOwnStatesAndNothingOfOthers(t *testing.T) {
	g := NewWithT(t)
	whole, own := sharedHub(g)
	items, err := view.Builder{Catalog: whole.Catalog, Reports: whole.Unpacked}.Fleet("team")
	g.Expect(err).NotTo(HaveOccurred())
	parts, err := view.Split(items)
	g.Expect(parts, err).To(HaveLen(1))
	g.Expect(string(parts[0])).NotTo(Or(ContainSubstring(hidden), ContainSubstring("sealedCredentials")))

	packed, err := parts[0].Pack()
	g.Expect(err).NotTo(HaveOccurred())
	m, err := OfTenant(Hub{Namespace: "hub", Own: "team"}, []client.Object{own, &hubv1.FleetView{Packed: packed}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(m.Unpacked("new").Entries.Len()).To(Equal(1))
	g.Expect(m.Report("new").Objects.Total).To(BeEquivalentTo(1))
	g.Expect(m.Places(m.Catalog.Policy(kinds.OfPolicy(own).Key(own)))).To(HaveExactElements(
		And(HaveField("Cluster", "new"), HaveField("State", health.Ready)), And(HaveField("Cluster", "old"), HaveField("State", health.Progressing))))
}

func TestALargeViewIsSplitIntoPartsThatTheAPIServerTakes(t *testing.T) {
	g := NewWithT(t)
	var items []view.Item
	for i := range 5000 {
		labels := map[string]string{"note": string(bytes.Repeat([]byte("x"), 1000))}
		items = append(items, view.Item{Cluster: &view.Cluster{Spoke: &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("edge-", i), Labels: labels}}}})
	}
	parts, err := view.Split(items)
	g.Expect(err).NotTo(HaveOccurred())
	var views []hubv1.FleetView
	for _, part := range parts {
		packed, err := part.Pack()
		g.Expect(len(part), err).To(BeNumerically("<", 1<<20))
		views = append(views, hubv1.FleetView{Packed: packed})
	}
	g.Expect(view.Unpack(views...)).To(HaveLen(len(items)))
	g.Expect(view.Unpack(hubv1.FleetView{Packed: []byte("not gzip")})).Error().To(MatchError(ContainSubstring("unpacking the FleetView")))
}
