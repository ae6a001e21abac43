package advice

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// acceptingClient takes every patch.
type acceptingClient struct{ client.Client }

func (acceptingClient) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

func TestUndoAfterTwoSteps(t *testing.T) {
	const resource = spokev1.RecommenderResource
	for name, tc := range map[string]struct {
		advised string
		between spokev1.AdoptionPhase
		want    string
	}{
		"the first cut is still watched": {"100Mi", spokev1.AdoptionWatching, "4Gi"},
		"it has outlasted its watch":     {"100Mi", spokev1.AdoptionAdopted, "2Gi"},
		"the first step gave memory":     {"16Gi", spokev1.AdoptionWatching, "6Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx := NewWithT(t), t.Context()
			live, rec := &Live{Object: &unstructured.Unstructured{}}, &spokev1.Recommendation{}
			g.Expect(yaml.Unmarshal([]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, resourceVersion: "1"},
spec: {template: {spec: {containers: [{name: app, resources: {requests: {memory: 4Gi}}}]}}}}`), live.Object)).To(Succeed())
			g.Expect(yaml.Unmarshal([]byte(`{spec: {recommender: Resource},
status: {advised: {containers: [{name: app, requests: {memory: `+tc.advised+`}}]}}}`), rec)).To(Succeed())
			reread := func() *Live {
				var err error
				live, err = NewLive(ctx, acceptingClient{}, live.Object)
				g.Expect(err).NotTo(HaveOccurred())
				return live
			}

			record, err := reread().Adopt(ctx, rec, 0.5, "auto")
			g.Expect(err).NotTo(HaveOccurred())
			record.Phase = tc.between
			g.Expect(reread().SaveRecord(ctx, resource, record)).To(Succeed())
			g.Expect(reread().Adopt(ctx, rec, 0.5, "auto")).Error().NotTo(HaveOccurred())
			g.Expect(reread().Undo(ctx, resource, "killed")).Error().NotTo(HaveOccurred())
			g.Expect(reread().Values()[0].Requests.Memory().String()).To(Equal(tc.want))
		})
	}
}
