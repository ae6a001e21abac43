package status

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

func TestRevisionsAreVouchedForOnlyOnEvidence(t *testing.T) {
	g := NewWithT(t)
	r, api := leaderWith(t, &hubv1.TuningPolicy{ObjectMeta: madeAgo("tuned", time.Hour)})
	policy := r.catalog.Policy(tunedKey)
	vouched := func(state tracked) bool {
		r.vouch(t.Context(), policy, &state)
		return state.checked == policy.Object.GetUID()
	}
	newer := rollout.History{{Name: "newer", Number: 2}}

	g.Expect(vouched(tracked{saved: "uid", history: policy.Plan.History})).To(BeTrue())
	g.Expect(vouched(tracked{saved: "uid", history: newer})).To(BeFalse(), "the catalog lacks the last save")
	g.Expect(vouched(tracked{saved: "uid"})).To(BeFalse(), "that save failed")

	r.since = time.Now().Add(time.Hour)
	r.catchUpRevisions = func(_ context.Context, moment time.Time) (time.Duration, error) {
		g.Expect(moment).To(Equal(r.since))
		return 0, nil
	}
	g.Expect(vouched(tracked{})).To(BeTrue())
	g.Expect(vouched(tracked{saved: "earlier"})).To(BeFalse(), "this leader saved revisions for an earlier policy of that name")

	r.catchUpRevisions = func(context.Context, time.Time) (time.Duration, error) { return 0, errors.New("no answer") }
	g.Expect(vouched(tracked{})).To(BeFalse())

	r.catchUpRevisions = func(context.Context, time.Time) (time.Duration, error) { return time.Second, nil }
	g.Expect(vouched(tracked{})).To(BeFalse(), "the list is not yet due")
	g.Expect(r.vouch(t.Context(), policy, &tracked{})).To(Equal(time.Second))

	r.catchUpRevisions = func(ctx context.Context, _ time.Time) (time.Duration, error) {
		err := revision.Save(ctx, api, "hub", tunedKey, nil, newer, render.Content{})
		r.catalog.Add(&api.revisions[1])
		return 0, err
	}
	g.Expect(vouched(tracked{})).To(BeFalse(), "catching up brought a revision that this pass lacks")
}
