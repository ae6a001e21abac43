package prune

import (
	"context"
	"io"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// outdatedHub has a report with the orphans gone and back, and a policy for back.
type outdatedHub struct {
	client.Client

	scheme *runtime.Scheme
}

func (h outdatedHub) Scheme() *runtime.Scheme { return h.scheme }

func (outdatedHub) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *hubv1.TuningPolicyList:
		list.Items = []hubv1.TuningPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "back"}}}
	case *hubv1.SpokeReportList:
		list.Items = []hubv1.SpokeReport{{ObjectMeta: metav1.ObjectMeta{Name: "offline"}}}
		for _, name := range []string{"gone", "back"} {
			list.Items[0].Problems = append(list.Items[0].Problems, hubv1.ObjectProblem{
				ObjectReference: hubv1.ObjectReference{Kind: spokev1.TuningKind, Name: name}, Causes: []hubv1.Cause{{Reason: reasons.Orphaned}},
			})
		}
	}
	return nil
}

func TestAnObjectWhosePolicyIsBackIsNoOrphan(t *testing.T) {
	g, hub := NewWithT(t), outdatedHub{scheme: runtime.NewScheme()}
	g.Expect(hubv1.AddToScheme(hub.scheme)).To(Succeed())
	g.Expect(findOrphans(t.Context(), hub, nil, io.Discard)).To(Equal(map[kinds.Key][]string{{Kind: spokev1.TuningKind, Name: "gone"}: {"offline"}}))
}
