package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// team is the namespace of a world's policies, which the grant of the same name gives every cluster.
const team = "team"

// beat is the step of a world's clock.
const beat = 10 * time.Second

// world is like simulation, for a tenant's policies on clusters that have capacity, and come and go.
type world struct {
	*WithT

	t      *testing.T
	api    *memory
	leader *policyReconciler
	sites  map[string]*site

	// withdraws, if set, hears of each withdrawal before it happens.
	withdraws func(from *site, key kinds.Key)
}

// site is a simulated cluster, on which each copy takes one CPU once it is ready.
type site struct {
	name string
	cpus int64

	// A copy becomes ready in two beats, unless the cluster is slow. It fails if the cluster is
	// broken, or its version is "bad".
	slow, broken bool

	copies map[kinds.Key]*linkv1.ObjectStatus
	ages   map[kinds.Key]int
	bad    map[kinds.Key]bool

	// report is the last that reached the hub, and closedAt is set while the cluster is offline.
	report   *hubv1.SpokeReport
	closedAt *metav1.Time
}

func inWorld(t *testing.T, play func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{WithT: NewWithT(t), t: t, api: &memory{objects: map[string]client.Object{}}, sites: map[string]*site{}}
		w.leader = w.api.newLeader()
		w.grant(team, "")
		play(w)
	})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func selector(text string) *metav1.LabelSelector {
	parsed, _ := metav1.ParseToLabelSelector(text)
	return parsed
}

func keyOf(name string) kinds.Key {
	return kinds.Key{Kind: "Bundle", Namespace: team, Name: name}
}

func (w *world) store(obj client.Object) {
	if w.api.objects[idOf(obj)] == nil {
		w.Expect(w.api.Create(w.t.Context(), obj)).To(Succeed())
	}
	w.Expect(w.api.Update(w.t.Context(), obj)).To(Succeed())
}

func (w *world) grant(name, clusters string) {
	w.store(&hubv1.ClusterGrant{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: int64(w.api.version)}, Spec: hubv1.ClusterGrantSpec{Namespaces: []string{team}, ClusterSelector: *selector(clusters)}})
}

func (w *world) remove(obj client.Object) { w.Expect(w.api.Delete(w.t.Context(), obj)).To(Succeed()) }

// join adds connected clusters, each written as "name cpus labels".
func (w *world) join(clusters ...string) {
	for _, cluster := range clusters {
		s := &site{copies: map[kinds.Key]*linkv1.ObjectStatus{}, ages: map[kinds.Key]int{}, bad: map[kinds.Key]bool{}}
		var text string
		_, _ = fmt.Sscan(cluster, &s.name, &s.cpus, &text)
		set, _ := labels.ConvertSelectorToLabelsMap(text)
		w.store(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: set, Annotations: map[string]string{hubv1.KeyAnnotation: "key"}}})
		w.sites[s.name] = s
		w.connect(s.name)
	}
}

func (w *world) editSpoke(name string, change func(*hubv1.Spoke)) {
	spoke := w.api.catalog.Spoke(name).DeepCopy()
	change(spoke)
	w.store(spoke)
}

func (w *world) connect(names ...string) {
	for _, name := range names {
		w.sites[name].closedAt = nil
		w.hear(w.sites[name])
	}
}

func (w *world) disconnect(names ...string) {
	for _, name := range names {
		w.sites[name].closedAt = new(metav1.Now())
		w.hear(w.sites[name])
	}
}

// hear does what a gateway and the controller of Spokes do with a cluster's word.
func (w *world) hear(s *site) {
	if s.closedAt == nil {
		s.report = &hubv1.SpokeReport{ObjectMeta: named(s.name), Stream: hubv1.Stream{ID: "stream"}, Capacity: s.capacity()}
		w.Expect(report.Fill(s.report, slices.Collect(maps.Values(s.copies)))).To(Succeed())
	}
	var stream hubv1.Stream
	if s.report != nil {
		s.report = s.report.DeepCopy()
		s.report.Stream.ClosedAt = s.closedAt
		w.leader.reports.Set(s.report, false)
		stream = s.report.Stream
	}
	spoke := w.api.catalog.Spoke(s.name).DeepCopy()
	condition := connection(spoke, stream, func(string) bool { return false })
	if describeSpoke(spoke, &hubv1.SpokeReport{}, condition, nil); !equality.Semantic.DeepEqual(spoke, w.api.catalog.Spoke(s.name)) {
		w.store(spoke)
	}
}

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func (s *site) capacity() *hubv1.Capacity {
	free := s.cpus
	for key := range s.copies {
		if s.serves(key) {
			free--
		}
	}
	return &hubv1.Capacity{Nodes: 1, Architectures: []string{"amd64"}, Allocatable: cpus(100), Free: cpus(max(0, free))}
}

func (s *site) serves(key kinds.Key) bool {
	return s.copies[key].GetState() == linkv1.State_STATE_READY
}

// place creates a policy for every cluster. pick may be nil.
func (w *world) place(name string, pick *hubv1.Pick) {
	policy := &hubv1.BundlePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name, Generation: 1}}
	policy.Spec.Placement = hubv1.Placement{ClusterSelector: selector(""), Pick: pick}
	setVersion(policy, "1")
	w.store(policy)
}

func setVersion(policy *hubv1.BundlePolicy, version string) {
	policy.Spec.Template.Manifests = []runtime.RawExtension{{Raw: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"},"data":{"version":%q}}`, version)}}
}

func (w *world) policy(name string) *hubv1.BundlePolicy {
	return w.api.catalog.Policy(keyOf(name)).Object.(*hubv1.BundlePolicy)
}

func (w *world) edit(name string, change func(*hubv1.BundlePolicy)) {
	policy := w.policy(name).DeepCopy()
	if change(policy); !equality.Semantic.DeepEqual(policy.Spec, w.policy(name).Spec) {
		policy.Generation++
	}
	w.store(policy)
}

// confirm lets a withdrawal of the policy app pass.
func (w *world) confirm() {
	w.edit("app", func(p *hubv1.BundlePolicy) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, hubv1.ConfirmWithdrawalAnnotation, p.Status.HeldWithdrawal.ID)
	})
}

// replaceLeader starts one that has only what is stored.
func (w *world) replaceLeader() {
	w.leader = w.api.newLeader()
	for _, s := range w.sites {
		w.hear(s)
	}
}

// restore starts a hub from a backup, which has neither statuses nor reports. No cluster is connected.
func (w *world) restore() {
	for id, obj := range w.api.objects {
		switch obj := obj.DeepCopyObject().(type) {
		case *hubv1.BundlePolicy:
			obj.Status, obj.Generation = hubv1.PolicyStatus{}, 1
			delete(w.api.objects, id)
			defer w.store(obj)
		case *hubv1.Spoke:
			obj.Status = hubv1.SpokeStatus{}
			w.api.objects[id] = obj
		}
	}
	for _, s := range w.sites {
		s.report, s.closedAt = nil, new(metav1.Now())
	}
	w.replaceLeader()
}

// pass lets time pass, and has the hub and the clusters act at each beat.
func (w *world) pass(d time.Duration) {
	for range d / beat {
		time.Sleep(beat)
		for _, s := range w.sites {
			s.work()
			w.hear(s)
		}
		keys := slices.SortedFunc(slices.Values(w.api.catalog.Keys()), kinds.Key.Compare)
		for _, key := range keys {
			expectSurveyToEqualAFullPass(w.WithT, w.leader, key)
		}
		for _, key := range slices.Concat([]kinds.Key{everySpoke}, keys, keys) {
			_, err := w.leader.Reconcile(logr.NewContext(w.t.Context(), logr.Discard()), key)
			w.Expect(err).NotTo(HaveOccurred())
		}
		for _, name := range slices.Sorted(maps.Keys(w.sites)) {
			for _, key := range keys {
				w.serve(w.sites[name], key)
			}
		}
	}
}

func (s *site) work() {
	for key, status := range s.copies {
		switch s.ages[key]++; {
		case s.broken || s.bad[key]:
			status.State = linkv1.State_STATE_FAILED
		case s.ages[key] >= 2 && !s.slow:
			status.State = linkv1.State_STATE_READY
		}
	}
}

func (w *world) serve(s *site, key kinds.Key) {
	if s.closedAt != nil {
		return
	}
	has := s.copies[key]
	switch d := w.api.catalog.Explain(key, w.api.catalog.Spoke(s.name), rollout.Observed{Exists: has != nil, Hash: has.GetHash()}); {
	case d.Action == placement.Apply && d.Apply.GetHash() != has.GetHash():
		s.copies[key] = &linkv1.ObjectStatus{Key: d.Apply.GetKey(), Hash: d.Apply.GetHash(), State: linkv1.State_STATE_PROGRESSING}
		s.ages[key], s.bad[key] = 0, strings.Contains(string(d.Apply.GetSpec()), `"bad"`)
	case d.Action == placement.Withdraw && has != nil:
		if w.withdraws != nil {
			w.withdraws(s, key)
		}
		delete(s.copies, key)
	}
}

// holders names the clusters that have a copy of the policy app.
func (w *world) holders() string {
	var names []string
	for _, cluster := range slices.Sorted(maps.Keys(w.sites)) {
		if w.sites[cluster].copies[keyOf("app")] != nil {
			names = append(names, cluster)
		}
	}
	return strings.Join(names, " ")
}

func (w *world) picked() string { return strings.Join(w.policy("app").Status.Picked, " ") }

// says returns the reason and the message of a policy's Ready condition.
func (w *world) says(name string) string {
	return conditions.GetReason(w.policy(name), fluxmeta.ReadyCondition) + ": " + conditions.GetMessage(w.policy(name), fluxmeta.ReadyCondition)
}
