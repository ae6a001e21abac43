package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httptest"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

const chartMebibytes = 5

// sendChart places a chart that cannot be compressed. Its Load lasts until every cluster has
// downloaded that, and the policy is Ready.
func (r *scaleRun) sendChart(ctx context.Context) error {
	const name, version = "large", "1.0.0"
	files := sourcetest.Files{}
	for i := range chartMebibytes {
		noise := make([]byte, mebibyte)
		rand.Read(noise)
		files[fmt.Sprint("files/", i)] = string(noise)
	}
	repository := httptest.NewServer(sourcetest.Repository(name, map[string][]byte{version: sourcetest.Chart(name, version, files)}))
	defer repository.Close()

	policy := &hubv1.ClusterBundlePolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
	policy.Spec.Placement.ClusterSelector, policy.Spec.Template.TargetNamespace = &metav1.LabelSelector{}, name
	policy.Spec.Template.Chart = &spokev1.Chart{Repository: repository.URL, Name: name, Version: version}
	policies, err := observe(ctx, r.hub, &hubv1.ClusterBundlePolicy{})
	if err != nil {
		return err
	}
	r.Load, err = r.cost(func() error {
		if err := r.hub.Client.Create(ctx, policy); err != nil {
			return err
		}
		return policies.await(ctx, func(p *hubv1.ClusterBundlePolicy) bool {
			return meta.IsStatusConditionTrue(p.Status.Conditions, "Ready") && int(p.Status.Clusters.Ready) == r.Clusters
		}, name)
	})
	return err
}
