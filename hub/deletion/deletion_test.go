package deletion

import (
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/tombstone"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// laggingHub is a simulated hub, whose cache goes on showing one version of a policy.
type laggingHub struct {
	cluster.Cluster

	api    client.WithWatch
	cached *hubv1.TuningPolicy
}

func (h laggingHub) GetAPIReader() client.Reader { return h.api }

func (h laggingHub) GetRESTMapper() meta.RESTMapper {
	return testrestmapper.TestOnlyStaticRESTMapper(h.api.Scheme())
}

func (laggingHub) GetEventRecorder(string) recorder.EventRecorder { return &events.FakeRecorder{} }

func (h laggingHub) GetClient() client.Client {
	return interceptor.NewClient(h.api, interceptor.Funcs{
		Get: func(ctx context.Context, api client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			if policy, ok := obj.(*hubv1.TuningPolicy); ok {
				h.cached.DeepCopyInto(policy)
				return nil
			}
			return api.Get(ctx, key, obj, opts...)
		},
	})
}

func TestAPolicyGetsOneTombstoneHoweverLongTheCacheShowsIt(t *testing.T) {
	for name, tc := range map[string]struct {
		otherFinalizers []string
		namesake        bool
	}{
		"it is gone":                  {},
		"another finalizer holds it":  {otherFinalizers: []string{"example.com/hold"}},
		"a namesake has been created": {namesake: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx, scheme := NewWithT(t), t.Context(), runtime.NewScheme()
			groups := runtime.NewSchemeBuilder(hubv1.AddToScheme, appsv1.AddToScheme, apiextensionsv1.AddToScheme)
			g.Expect(groups.AddToScheme(scheme)).To(Succeed())
			policy := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{
				Name: "mortal", UID: "first", DeletionTimestamp: new(metav1.Now()),
				Finalizers: append(tc.otherFinalizers, hubv1.TombstoneFinalizer),
			}}
			crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "tuningpolicies.hub.hubward.dev"}}
			api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(policy, crd).Build()
			r := &reconciler{hub: laggingHub{api: api, cached: policy}, api: api, catalog: placement.NewCatalog("hub"), reports: &reports.Store{}}
			key := kinds.Key{Kind: "Tuning", Name: policy.Name}

			g.Expect(r.Reconcile(ctx, key)).To(BeZero())
			g.Expect(api.Delete(ctx, tombstone.For(key))).To(Succeed(), "the first reconcile wrote it")
			if tc.namesake {
				g.Expect(api.Create(ctx, &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{
					Name: policy.Name, UID: "second", Finalizers: []string{hubv1.TombstoneFinalizer},
				}})).To(Succeed())
			}

			g.Expect(r.Reconcile(ctx, key)).To(BeZero())
			var tombstones hubv1.TombstoneList
			g.Expect(api.List(ctx, &tombstones)).To(Succeed())
			g.Expect(tombstones.Items).To(BeEmpty())
		})
	}
}

func TestAPolicyThatMissedItsFinalizerGetsOneTombstoneDespiteAFailure(t *testing.T) {
	g, ctx, scheme := NewWithT(t), t.Context(), runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(hubv1.AddToScheme, apiextensionsv1.AddToScheme)
	g.Expect(groups.AddToScheme(scheme)).To(Succeed())
	refusal := errors.New("no room")
	api := fake.NewClientBuilder().WithScheme(scheme).
		WithObjects(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "registrypolicies.hub.hubward.dev"}}).
		WithInterceptorFuncs(interceptor.Funcs{Create: func(ctx context.Context, api client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
			if refusal != nil {
				return refusal
			}
			return api.Create(ctx, obj)
		}}).Build()
	r, key := &reconciler{hub: laggingHub{api: api}, api: api, catalog: placement.NewCatalog("hub")}, kinds.Key{Kind: "RegistryConfig", Name: "brief"}
	r.missedFinalizer.Store(key, true)
	g.Expect(r.Reconcile(ctx, key)).Error().To(MatchError(refusal))

	refusal = nil
	g.Expect(r.Reconcile(ctx, key)).To(BeZero())
	g.Expect(api.Delete(ctx, tombstone.For(key))).To(Succeed(), "the retry wrote it")
	g.Expect(r.Reconcile(ctx, key)).To(BeZero())
	g.Expect(api.Delete(ctx, tombstone.For(key))).To(MatchError(ContainSubstring("not found")), "a missing policy alone is no evidence")
}

func TestTheBrakeCountsCopiesThatAPolicyDoesNotKnowOf(t *testing.T) {
	g, key := NewWithT(t), kinds.Key{Kind: "Tuning", Name: "undeleted"}
	r, policy := &reconciler{catalog: placement.NewCatalog("hub"), reports: &reports.Store{}}, &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: key.Name}}
	policy.Spec.Placement = hubv1.Placement{ClusterSelector: &metav1.LabelSelector{}, Pick: &hubv1.Pick{Count: 5}}
	r.catalog.Set(policy.DeepCopy(), false)
	g.Expect(r.clustersOf(key, policy)).To(BeZero(), "it is new")

	for _, name := range []string{"edge-1", "edge-2"} {
		reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: name}}
		g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{{Key: wire.Key(key), Hash: 1}})).To(Succeed())
		r.catalog.Set(&hubv1.Spoke{ObjectMeta: reported.ObjectMeta}, false)
		r.reports.Set(reported, false)
	}
	g.Expect(r.clustersOf(key, policy)).To(Equal(2), "they report it")

	policy.Status.Pick = &hubv1.PickStatus{Recovering: true}
	r.catalog.Set(policy, false)
	g.Expect(r.clustersOf(key, policy)).To(Equal(5), "the others may be unheard since a restore")
}
