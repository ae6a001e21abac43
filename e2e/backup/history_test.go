package backup_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/costs"
)

// lastMonth is when the last day of the month before this one began.
var lastMonth = time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -time.Now().UTC().Day())

func history() *hubv1.ContractHistory {
	return &hubv1.ContractHistory{ObjectMeta: Named(costs.HistoryName("a", "b"))}
}

// accept writes a Contract's status as a gateway would. Its two clusters are simulated.
func accept(ctx context.Context, contract, expiry string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"status": {"phase": "Active", "namespace": "bought", "expiresAt": %q}}`, expiry)
	Expect(hub.Client.Status().Patch(ctx, &hubv1.Contract{ObjectMeta: Named(contract)}, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}

// buyOnce lets the Contract lent run, and adds one of two CPUs that is over. It returns their history.
func buyOnce(ctx context.Context) *hubv1.ContractHistory {
	GinkgoHelper()
	lent := onHub(ctx, &hubv1.Contract{ObjectMeta: Named("lent")})
	gone := &hubv1.Contract{ObjectMeta: Named("gone"), Spec: lent.Spec}
	gone.Spec.PurchasedAt, gone.Spec.Resources[corev1.ResourceCPU] = new(metav1.NewTime(lastMonth)), resource.MustParse("2")
	Expect(hub.Client.Create(ctx, gone)).To(Succeed())
	Eventually(ctx, Fetch(hub, gone)).Should(Have("Finalizers", Not(BeEmpty())))
	accept(ctx, lent.Name, "2999-01-01T00:00:00Z")
	accept(ctx, gone.Name, "2999-01-01T00:00:00Z")
	Remove(ctx, hub, gone)
	return onHub(ctx, history())
}
