package status

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

var tunedKey = kinds.Key{Kind: spokev1.TuningKind, Name: "tuned"}

// server stands in for an API server that the catalog lags behind, which a real
// one cannot be made to do.
type server struct {
	client.Client

	policyVersion string
	revisions     []appsv1.ControllerRevision
	writes        []string
}

func (s *server) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	obj.SetResourceVersion(s.policyVersion)
	return nil
}

func (s *server) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*appsv1.ControllerRevisionList).Items = slices.Clone(s.revisions)
	return nil
}

func (s *server) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	s.revisions, s.writes = append(s.revisions, *obj.(*appsv1.ControllerRevision)), append(s.writes, "create")
	return nil
}

func (s *server) Patch(_ context.Context, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
	data, err := patch.Data(obj)
	s.writes = append(s.writes, string(data))
	return err
}

func (s *server) Delete(context.Context, client.Object, ...client.DeleteOption) error {
	s.writes = append(s.writes, "delete")
	return nil
}

// leaderWith returns a leader whose catalog has these objects, and a failed
// revision.
func leaderWith(t *testing.T, objects ...client.Object) (*policyReconciler, *server) {
	api, catalog := &server{policyVersion: "7"}, placement.NewCatalog("hub")
	history := rollout.History{{Name: "failed", Number: 1, Outcome: hubv1.RolloutRolledBack}}
	NewWithT(t).Expect(revision.Save(t.Context(), api, "hub", tunedKey, nil, revision.Wanted{History: history})).To(Succeed())
	catalog.Add(append(objects, &api.revisions[0])...)
	api.writes = nil
	return &policyReconciler{client: api, api: api, catalog: catalog, waitForRevisions: func(context.Context, time.Time) error { return nil }}, api
}

func madeAgo(name string, age time.Duration) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: "uid", Generation: 1, ResourceVersion: "7", CreationTimestamp: metav1.NewTime(time.Now().Add(-age))}
}

// An older spec would take the lead in the history, and the failed revision
// would then be a new rollout once the catalog caught up.
func TestALeaderWithAnOlderPolicyLeavesTheRevisionsAlone(t *testing.T) {
	g := NewWithT(t)
	r, api := leaderWith(t, &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", time.Hour)})
	stepRollout := func() error {
		_, _, err := r.stepRollout(t.Context(), r.catalog.Policy(tunedKey), survey{}, false, &policyState{})
		return err
	}
	api.policyVersion = "8"
	g.Expect(stepRollout()).To(MatchError(kube.ErrStale))
	g.Expect(api.writes).To(BeEmpty())

	api.policyVersion = "7"
	g.Expect(stepRollout()).To(Succeed())
	g.Expect(api.writes).To(ConsistOf("create"))
}

func TestOnlyANewPolicyWithoutStagesIsSavedWithNoLookAtItsVersion(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*hubv1.TuningPolicy)
		writes []string
	}{
		"a new one":                     {func(*hubv1.TuningPolicy) {}, []string{"create"}},
		"one with stages":               {change: func(p *hubv1.TuningPolicy) { p.Spec.Rollout = &hubv1.Rollout{} }},
		"one whose revisions were lost": {change: func(p *hubv1.TuningPolicy) { p.Status.Rollout = &hubv1.RolloutStatus{} }},
	} {
		t.Run(name, func(t *testing.T) {
			g, policy := NewWithT(t), &hubv1.TuningPolicy{ObjectMeta: madeAgo("new", 0)}
			tc.change(policy)
			r, api := leaderWith(t, policy)
			api.policyVersion = "8" // The finalizer has come meanwhile.
			_, _, err := r.stepRollout(t.Context(), r.catalog.Policy(kinds.OfPolicy(policy).Key(policy)), survey{}, false, &policyState{})
			g.Expect(kube.IsStale(err)).To(Equal(tc.writes == nil))
			g.Expect(api.writes).To(Equal(tc.writes))
		})
	}
}

func TestALeaderThatHasYetToSeeAPolicyAgainKeepsItsRevisions(t *testing.T) {
	g := NewWithT(t)
	r, api := leaderWith(t, &hubv1.Tombstone{Spec: hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference(tunedKey)}})
	g.Expect(r.catalog.HasLeftovers(tunedKey)).To(BeTrue())
	g.Expect(r.deleteLeftovers(t.Context(), &policyState{key: tunedKey})).To(Succeed())
	g.Expect(api.writes).To(BeEmpty())
}

func TestAStepWaitsForRevisionsFromWhoeverWroteThemLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, state := NewWithT(t), &policyState{key: tunedKey}
		r, _ := leaderWith(t, &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", time.Hour)})
		// step lets a second pass, and returns the time that the barrier was asked for.
		step := func() (asked time.Time) {
			<-time.After(time.Second)
			r.waitForRevisions = func(_ context.Context, t time.Time) error {
				asked = t
				return nil
			}
			g.Expect(r.syncRevisions(t.Context(), r.catalog.Policy(tunedKey), state)).To(Succeed())
			return asked
		}
		g.Expect(step()).To(Equal(r.catalog.Policy(tunedKey).Seen), "a restore may have written them")
		r.leaderSince = time.Now()
		g.Expect(step()).To(Equal(r.leaderSince), "or the previous leader")

		saved := time.Now()
		g.Expect(r.saveRevisions(t.Context(), r.catalog.Policy(tunedKey), revision.Wanted{History: rollout.History{{Name: "newer"}}}, state)).To(Succeed())
		g.Expect(step()).To(Equal(saved), "or this one")

		namesake, created := &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", 0)}, time.Now()
		namesake.UID = "second"
		r.catalog.Add(namesake)
		g.Expect(step()).To(Equal(created), "or the deletion of a policy of the same name")
	})
}

func TestASaveThatShowsInTheCatalogNeedsNoSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, state := NewWithT(t), &policyState{key: tunedKey}
		r, api := leaderWith(t, &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", time.Hour)})
		var asked time.Time
		r.waitForRevisions = func(_ context.Context, t time.Time) error {
			asked = t
			return nil
		}
		<-time.After(time.Second)
		api.revisions = nil
		policy := r.catalog.Policy(tunedKey)
		wanted := revision.Wanted{History: rollout.History{{Name: "newer", Number: 9}}}
		g.Expect(r.saveRevisions(t.Context(), policy, wanted, state)).To(Succeed())
		for _, old := range policy.Revisions {
			r.catalog.Set(old.Object, true)
		}
		g.Expect(r.syncRevisions(t.Context(), r.catalog.Policy(tunedKey), state)).To(Succeed())
		g.Expect(asked).To(Equal(time.Now()), "a part of the save is missing")

		r.catalog.Add(&api.revisions[0])
		g.Expect(r.syncRevisions(t.Context(), r.catalog.Policy(tunedKey), state)).To(Succeed())
		g.Expect(asked).To(Equal(policy.Seen))
	})
}

func TestNoStepIsTakenFromStaleRevisions(t *testing.T) {
	for name, wait := range map[string]func(context.Context, *policyReconciler) error{
		"their watch lags": func(ctx context.Context, _ *policyReconciler) error {
			<-ctx.Done()
			return context.Cause(ctx)
		},
		"one arrived after the policy was read": func(ctx context.Context, r *policyReconciler) error {
			elsewhere := &server{}
			err := revision.Save(ctx, elsewhere, "hub", tunedKey, nil, revision.Wanted{History: rollout.History{{Name: "newer", Number: 2}}})
			r.catalog.Add(&elsewhere.revisions[0])
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				r, api := leaderWith(t, &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", time.Hour)})
				r.waitForRevisions = func(ctx context.Context, _ time.Time) error { return wait(ctx, r) }
				_, _, err := r.stepRollout(t.Context(), r.catalog.Policy(tunedKey), survey{}, false, &policyState{})
				g.Expect(err).To(MatchError(kube.ErrStale))
				g.Expect(api.writes).To(BeEmpty())
			})
		})
	}
}

// The cache may lack the condition that the last reconcile wrote. A status that followed from
// that cache would remove the condition again.
func TestAConflictOverRevisionsSavedIsAStaleCache(t *testing.T) {
	r, _ := leaderWith(t, &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", time.Hour)})
	r.client = interceptor.NewClient(nil, interceptor.Funcs{
		SubResourcePatch: func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
			return apierrors.NewConflict(appsv1.Resource("any"), "tuned", errors.New("modified"))
		},
	})
	refusal := apierrors.NewForbidden(appsv1.Resource("controllerrevisions"), "tuned", errors.New("no room"))
	NewWithT(t).Expect(r.updateRevisionsSaved(t.Context(), r.catalog.Policy(tunedKey), refusal)).To(Satisfy(kube.IsStale))
}

func TestARestoredPolicy(t *testing.T) {
	const confirmation = hubv1.ConfirmWithdrawalAnnotation
	old, young := &hubv1.Spoke{ObjectMeta: madeAgo("old", time.Minute)}, &hubv1.Spoke{ObjectMeta: madeAgo("young", -time.Minute)}
	for name, tc := range map[string]struct {
		spokes []client.Object
		change func(*hubv1.TuningPolicy, *policyState)
		waits  bool
		writes []string
	}{
		"waits for the first Spoke": {waits: true},
		"and for the last":          {spokes: []client.Object{old, young}, waits: true},
		"and then goes on":          {spokes: []client.Object{old}},
		"does not wait for ever":    {change: func(p *hubv1.TuningPolicy, _ *policyState) { p.ObjectMeta = madeAgo("tuned", time.Hour) }},
		"is not one that is new":    {change: func(p *hubv1.TuningPolicy, state *policyState) { state.savedFor = p.UID }},
		"nor one that has a status": {change: func(p *hubv1.TuningPolicy, _ *policyState) {
			p.Annotations, p.Status.Clusters = map[string]string{confirmation: "2"}, &hubv1.ClusterCount{}
		}},
		"loses its confirmation": {
			spokes: []client.Object{old}, waits: true, writes: []string{`{"metadata":{"annotations":{"` + confirmation + `":null}}}`},
			change: func(p *hubv1.TuningPolicy, _ *policyState) { p.Annotations = map[string]string{confirmation: "2"} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, policy, state := NewWithT(t), &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", 0)}, &policyState{}
			if tc.change != nil {
				tc.change(policy, state)
			}
			r, api := leaderWith(t, append(tc.spokes, policy)...)
			_, _, err := r.stepRollout(t.Context(), r.catalog.Policy(tunedKey), survey{}, false, state)
			if tc.waits {
				g.Expect(err).To(MatchError(kube.ErrStale))
				g.Expect(api.writes).To(Equal(tc.writes))
			} else {
				g.Expect(err).NotTo(HaveOccurred())
			}
		})
	}
}
