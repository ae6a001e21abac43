package expiry

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

func TestOnlyASnapshotThatStaysUnusedIsDeleted(t *testing.T) {
	g, ctx, catalog := NewWithT(t), t.Context(), placement.NewCatalog("hub")
	secret := func(name, share string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: name, Labels: map[string]string{hubv1.ShareLabel: share}}}
	}
	api := fake.NewClientBuilder().WithObjects(
		secret(names.SnapshotPrefix+"unused", "snapshot"), secret(names.SnapshotPrefix+"restored", "snapshot"), secret("login", "true"),
	).Build()
	s, now := &sweeper{client: api, catalog: catalog}, time.Now()
	sweepAfter := func(d time.Duration) []corev1.Secret {
		var left corev1.SecretList
		g.Expect(s.sweep(ctx, now.Add(d))).To(Succeed())
		g.Expect(api.List(ctx, &left)).To(Succeed())
		return left.Items
	}
	g.Expect(sweepAfter(0)).To(HaveLen(3))
	g.Expect(sweepAfter(keepUnused / 2)).To(HaveLen(3))

	key := kinds.Key{Kind: "Tuning", Name: "tuned"}
	g.Expect(revision.Save(ctx, api, "hub", key, nil, revision.Wanted{
		History: rollout.History{{Name: "a", Number: 1}}, Snapshots: map[string]render.Snapshots{"a": {"Secret/login": "restored"}},
	})).To(Succeed())
	stored, err := revision.List(ctx, api, "hub", key)
	g.Expect(err).NotTo(HaveOccurred())
	catalog.Add(stored[0].Object)
	g.Expect(sweepAfter(keepUnused)).To(ConsistOf(HaveField("Name", "login"), HaveField("Name", names.SnapshotPrefix+"restored")))
}
