package deletion

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/tombstone"
)

func TestWhatIsAMassDeletion(t *testing.T) {
	for name, tc := range map[string]struct {
		seconds []int
		want    bool
	}{
		"not three at once":                  {[]int{0, 0, 0}, false},
		"four at once":                       {[]int{0, 0, 0, 0}, true},
		"the first of four":                  {[]int{0, 1, 2, 3}, true},
		"the last of four within a minute":   {[]int{-60, -40, -20, 0}, true},
		"not the last of four in a bit more": {[]int{-61, -40, -20, 0}, false},
		"nor one long after four":            {[]int{-100, -100, -100, -100, 0}, false},
		"nor one long before":                {[]int{0, 100, 100, 100, 100}, false},
	} {
		var times []time.Time
		for _, second := range tc.seconds {
			times = append(times, time.Unix(int64(second), 0))
		}
		NewWithT(t).Expect(isMassDeletion(times, time.Unix(0, 0))).To(Equal(tc.want), name)
	}
}

func TestANewLeaderCountsThePoliciesThatStillAwaitTheirTombstones(t *testing.T) {
	for waiting, want := range map[int]map[string]string{2: nil, 3: {hubv1.HeldLabel: "true"}} {
		g, scheme, catalog := NewWithT(t), runtime.NewScheme(), placement.NewCatalog("hub")
		g.Expect(hubv1.AddToScheme(scheme)).To(Succeed())
		then := time.Now().Add(-time.Hour)
		pending := tombstone.Until(kinds.Key{Kind: "Tuning", Name: "first"}, then.Add(tombstone.Lifetime))
		pending.Labels = map[string]string{hubv1.HeldLabel: hubv1.HeldPending}
		api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(pending).Build()
		catalog.Add(pending.DeepCopy())
		for i := range waiting {
			catalog.Add(&hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), DeletionTimestamp: &metav1.Time{Time: then}}})
		}

		h := &holder{client: api, events: &events.FakeRecorder{}, catalog: catalog, waitForAll: func(context.Context, time.Time) error { return nil }}
		g.Expect(h.Reconcile(t.Context(), reconcile.Request{})).To(BeZero())
		stored := &hubv1.Tombstone{}
		g.Expect(api.Get(t.Context(), client.ObjectKeyFromObject(pending), stored)).To(Succeed())
		g.Expect(stored.Labels).To(Equal(want))
	}
}

func TestOneTenantsMassDeletionDoesNotHoldAnothersSingleOne(t *testing.T) {
	now := time.Now()
	many := slices.Repeat([]time.Time{now}, 100)
	isHeld := func(namespace string, deletions map[string][]time.Time) bool {
		return isMassDeletion(countedWith(deletions, namespace, now), now)
	}
	g := NewWithT(t)
	g.Expect(isHeld("flood", map[string][]time.Time{"flood": many, "quiet": {now}})).To(BeTrue())
	g.Expect(isHeld("quiet", map[string][]time.Time{"flood": many, "quiet": {now}})).To(BeFalse())
	g.Expect(isHeld("", map[string][]time.Time{"flood": many, "": {now}})).To(BeFalse())
	g.Expect(isHeld("quiet", map[string][]time.Time{"": many, "quiet": {now}})).To(BeTrue(), "the administrator's slip may have hit it too")
	g.Expect(isHeld("a", map[string][]time.Time{"a": {now}, "b": {now}, "c": {now}, "d": {now}})).To(BeTrue(), "as after kubectl delete --all-namespaces")
}
