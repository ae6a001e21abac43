package status

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/renewal"
	"github.com/hubward/hubward/internal/tombstone"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var mirrorKey = kinds.Key{Kind: spokev1.RegistryConfigKind, Name: "mirror"}

// simulation runs the leader's own reconciler and the gateways' decisions against simulated
// clusters and a simulated API server. It needs a synctest bubble, whose clock it moves.
type simulation struct {
	*WithT

	t       *testing.T
	api     *memory
	catalog *placement.Catalog
	leader  *policyReconciler
	sites   []*member

	// gets, if set, hears of each change to what a cluster holds.
	gets func(s *member, next holding)
}

// member is a cluster. It is ready at once, unless its password begins with "wrong".
type member struct {
	name  string
	apply *linkv1.Apply
}

// holding is what a cluster has of the policy. The zero value is nothing.
type holding struct{ version, region, password, certificate string }

func holdingOf(apply *linkv1.Apply) (h holding) {
	if match := regexp.MustCompile(`https://(\w+)\.(\w+)\.`).FindSubmatch(apply.GetSpec()); match != nil {
		data := apply.GetAttachments()[0].GetData()
		h = holding{string(match[1]), string(match[2]), string(data["password"]), string(data["tls.crt"])}
	}
	return h
}

// simulate starts with the version v0 and the password p0 on eight clusters in the region eu. The
// first is the canary, which soaks for two minutes, and the others then need an approval.
func simulate(t *testing.T, play func(*simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{WithT: NewWithT(t), t: t, api: &memory{objects: map[string]client.Object{}}}
		s.restart()
		for i := range 8 {
			spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint("edge-", i), Annotations: map[string]string{hubv1.KeyAnnotation: "key"},
				Labels: map[string]string{"region": "eu", "tier": "other", "member": "yes"},
			}}
			spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: metav1.ConditionTrue}}
			s.create(spoke)
			s.sites = append(s.sites, &member{name: spoke.Name})
		}
		s.label("tier", "canary", 0)
		s.create(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: "login", Labels: map[string]string{hubv1.ShareLabel: "true"}},
			Data:       map[string][]byte{"password": []byte("p0")},
		})
		policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: mirrorKey.Name, Annotations: map[string]string{}}}
		policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"member": "yes"}}
		policy.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{
			{Name: "canary", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "canary"}}, Soak: &metav1.Duration{Duration: 2 * time.Minute}},
			{Name: "others", RequireApproval: true},
		}}
		s.create(policy)
		s.setVersion("v0")
		s.finish()
		s.Expect(s.all(func(h holding) string { return h.version + h.password })).To(Equal(strings.Repeat("v0p0", 8)))
		play(s)
	})
}

func (s *simulation) create(obj client.Object) {
	s.Expect(s.api.Create(s.t.Context(), obj)).To(Succeed())
}

// edit changes the stored object that has like's type and name.
func edit[T client.Object](s *simulation, like T, change func(T)) {
	obj := s.api.objects[idOf(like)].DeepCopyObject().(T)
	change(obj)
	s.Expect(s.api.Update(s.t.Context(), obj)).To(Succeed())
}

// restart replaces the leader, and all that it had in memory.
func (s *simulation) restart() {
	s.leader = s.api.newLeader()
	s.catalog = s.leader.catalog
}

func (s *simulation) editPolicy(change func(*hubv1.RegistryPolicy)) {
	edit(s, &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: mirrorKey.Name}}, func(p *hubv1.RegistryPolicy) {
		before := p.Spec.DeepCopy()
		if change(p); !equality.Semantic.DeepEqual(before, &p.Spec) {
			p.Generation++
		}
	})
}

func (s *simulation) annotate(key, value string) {
	s.editPolicy(func(p *hubv1.RegistryPolicy) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) })
}

func (s *simulation) setVersion(version string) {
	s.editPolicy(func(p *hubv1.RegistryPolicy) {
		mirror := spokev1.Mirror{URL: "https://" + version + ".${cluster.labels.region}.example.com"}
		mirror.CredentialsSecretRef = &spokev1.LocalReference{Name: "login"}
		p.Spec.Template.Registries = []spokev1.Registry{{Name: "docker.io", Mirrors: []spokev1.Mirror{mirror}}}
	})
}

func (s *simulation) setLogin(items map[string][]byte) {
	edit(s, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}}, func(secret *corev1.Secret) { maps.Copy(secret.Data, items) })
}

func (s *simulation) setPassword(password string) {
	s.setLogin(map[string][]byte{"password": []byte(password)})
}

// label labels these clusters, or all if none is named.
func (s *simulation) label(key, value string, indexes ...int) {
	for i, site := range s.sites {
		if len(indexes) == 0 || slices.Contains(indexes, i) {
			edit(s, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: site.name}}, func(spoke *hubv1.Spoke) { spoke.Labels[key] = value })
		}
	}
}

// openHourly lets the clusters with tier=store change only in the last twenty minutes of each hour.
func (s *simulation) openHourly(stores ...int) {
	s.label("tier", "store", stores...)
	s.pass(time.Minute)
	s.create(&hubv1.MaintenanceWindow{ObjectMeta: metav1.ObjectMeta{Name: "stores"}, Spec: hubv1.MaintenanceWindowSpec{
		ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"tier": "store"}}, Schedule: "40 * * * *", Duration: metav1.Duration{Duration: 20 * time.Minute},
	}})
}

// deletePolicy does what the leader's finalizer does.
func (s *simulation) deletePolicy() {
	policy := s.catalog.Policy(mirrorKey).Object
	s.Expect(revision.SaveDeleted(s.t.Context(), s.api, "hub", policy, time.Now())).To(Succeed())
	s.create(tombstone.For(mirrorKey))
	s.Expect(s.api.Delete(s.t.Context(), policy)).To(Succeed())
}

func (s *simulation) undelete() {
	record, _ := s.catalog.Deleted(mirrorKey)
	policy, err := record.Policy()
	s.Expect(err).NotTo(HaveOccurred())
	policy.SetGeneration(1)
	s.create(policy)
	s.Expect(s.api.Delete(s.t.Context(), tombstone.For(mirrorKey))).To(Succeed())
}

func (s *simulation) status() hubv1.PolicyStatus {
	if policy := s.catalog.Policy(mirrorKey); policy != nil {
		return *policy.Object.GetPolicyStatus()
	}
	return hubv1.PolicyStatus{}
}

func (s *simulation) reason() string {
	return conditions.GetReason(s.catalog.Policy(mirrorKey).Object, fluxmeta.ReadyCondition)
}

// approve reports whether a stage was waiting.
func (s *simulation) approve() bool {
	cursor := s.status().Rollout
	waits := cursor != nil && cursor.Phase == hubv1.RolloutAwaitingApproval
	if waits {
		s.annotate(hubv1.ApproveAnnotation, rollout.Approval(cursor.ID, cursor.Stage))
	}
	return waits
}

func (s *simulation) confirm() bool {
	held := s.status().HeldRelabel
	if held != nil {
		s.annotate(hubv1.ConfirmRelabelAnnotation, held.ID)
	}
	return held != nil
}

// finish takes a rollout through its soak and its approval.
func (s *simulation) finish() {
	s.pass(3 * time.Minute)
	s.approve()
	s.pass(time.Minute)
}

const tick = 20 * time.Second

// pass lets time pass, and has the hub and the clusters act at each tick.
func (s *simulation) pass(d time.Duration) {
	for range d / tick {
		time.Sleep(tick)
		s.report()
		expectSurveyToEqualAFullPass(s.WithT, s.leader, mirrorKey)
		for _, key := range []kinds.Key{everySpoke, mirrorKey, mirrorKey} {
			_, err := s.leader.Reconcile(logr.NewContext(s.t.Context(), logr.Discard()), key)
			s.Expect(err).NotTo(HaveOccurred())
		}
		for _, site := range s.sites {
			s.serve(site)
		}
	}
}

func (s *simulation) report() {
	for _, site := range s.sites {
		var statuses []*linkv1.ObjectStatus
		if site.apply != nil {
			status := &linkv1.ObjectStatus{Key: site.apply.GetKey(), Hash: site.apply.GetHash(), State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Ready: 1}}}
			if strings.HasPrefix(holdingOf(site.apply).password, "wrong") {
				status.State = linkv1.State_STATE_FAILED
			}
			statuses = append(statuses, status)
		}
		obj := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: site.name}, Stream: hubv1.Stream{HeardAfter: new(metav1.NowMicro())}}
		s.Expect(report.Fill(obj, statuses)).To(Succeed())
		s.leader.reports.Set(obj, false)
	}
}

func (s *simulation) serve(site *member) {
	next := site.apply
	switch d := s.catalog.Explain(mirrorKey, s.catalog.Spoke(site.name), rollout.Observed{Exists: site.apply != nil, Hash: site.apply.GetHash()}); {
	case d.Action == placement.Apply, d.Action == placement.Withdraw:
		next = d.Apply
	case d.Renew != nil:
		next = cmp.Or(renewal.Take(site.apply, d.Renew), next)
	}
	if s.gets != nil && holdingOf(next) != holdingOf(site.apply) {
		s.gets(site, holdingOf(next))
	}
	site.apply = next
}

// all joins one part of what each cluster has, with "-" for a cluster that has nothing.
func (s *simulation) all(part func(holding) string) (all string) {
	for _, site := range s.sites {
		all += cmp.Or(part(holdingOf(site.apply)), "-")
	}
	return all
}

func (s *simulation) regions() string   { return s.all(func(h holding) string { return h.region }) }
func (s *simulation) versions() string  { return s.all(func(h holding) string { return h.version }) }
func (s *simulation) passwords() string { return s.all(func(h holding) string { return h.password }) }
