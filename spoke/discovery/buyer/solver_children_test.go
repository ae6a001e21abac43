package buyer

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// A release that changed the digest would end a contract at its Solver's next edit.
func TestTheDigestOfANeedIsAStoredFormat(t *testing.T) {
	s := &spokev1.Solver{Spec: spokev1.SolverSpec{
		Selector: spokev1.OfferSelector{Architecture: "amd64"},
		Request:  corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("1024Mi")},
	}}
	selector := names.DigestOf(`{"architecture":"amd64"}`).String()
	NewWithT(t).Expect(needOf(s)).To(Equal(names.DigestOf(selector + " map[cpu:2000 memory:1073741824]").String()))
}
