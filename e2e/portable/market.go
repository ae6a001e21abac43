package portable

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Buy has the provider offer a CPU, and the buyer buy half of it. It returns the
// Solver, and a client from the kubeconfig that came with the purchase.
func Buy(ctx context.Context, f Fleet) (*spokev1.Solver, client.Client) {
	GinkgoHelper()
	flavor := &spokev1.Flavor{ObjectMeta: metav1.ObjectMeta{Name: "portable-spare"}}
	flavor.Spec.Limit = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	Create(ctx, f.Provider.Client, flavor)

	solver := &spokev1.Solver{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "portable-burst"}}
	solver.Spec.Request = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("512Mi")}
	solver.Spec.Purchase, solver.Spec.Duration = true, metav1.Duration{Duration: time.Hour}
	Create(ctx, f.Buyer.Client, solver)
	AwaitReady(ctx, f.Buyer.Client, solver)
	DeferCleanup(func(ctx context.Context) {
		lent := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: solver.Status.Namespace}}
		Remove(ctx, f.Buyer.Client, solver)
		AwaitGone(ctx, f.Provider.Client, lent)
	})

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: solver.Namespace, Name: solver.Name + "-kubeconfig"}}
	Expect(Refresh(f.Buyer.Client, secret)(ctx)).To(Succeed())
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	Expect(err).NotTo(HaveOccurred())
	guest, err := client.New(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	return solver, guest
}

func marketSpecs(fleet func() Fleet) {
	It("sells a namespace, whose kubeconfig works there alone, until the Solver is deleted", func(ctx SpecContext) {
		f := fleet()
		solver, guest := Buy(ctx, f)
		listPodsIn := func(namespace string) func(context.Context) error {
			return func(ctx context.Context) error {
				return guest.List(ctx, &corev1.PodList{}, client.InNamespace(namespace))
			}
		}
		bought := listPodsIn(solver.Status.Namespace)
		Eventually(ctx, bought).Should(Succeed())
		Expect(listPodsIn("default")(ctx)).To(MatchError(apierrors.IsForbidden, "IsForbidden"))

		Remove(ctx, f.Buyer.Client, solver)
		Eventually(ctx, bought).Should(Or(
			MatchError(apierrors.IsForbidden, "IsForbidden"), MatchError(apierrors.IsUnauthorized, "IsUnauthorized"),
		))
	})
}
