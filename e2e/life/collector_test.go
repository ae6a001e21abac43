package life_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
)

// collectGarbage runs the real garbage collector. setup-envtest brings none, so there
// it is simulated, for the kinds that the specs look at.
func collectGarbage(cluster *lab.Cluster) {
	err := cluster.StartControllers("garbagecollector")
	if err == nil {
		return
	}
	AddReportEntry("The garbage collector is simulated", err.Error())
	ctx, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		// The next round repeats what fails.
		for _, list := range []client.ObjectList{&corev1.NamespaceList{}, &rbacv1.ClusterRoleList{}, &rbacv1.ClusterRoleBindingList{}, &corev1.PodList{}} {
			_ = cluster.Client.List(ctx, list)
			_ = meta.EachListItem(list, func(item runtime.Object) error {
				if obj := item.(client.Object); isOrphan(ctx, cluster, obj) {
					return cluster.Client.Delete(ctx, obj)
				}
				return nil
			})
		}
	}, time.Second)
}

func isOrphan(ctx context.Context, cluster *lab.Cluster, obj client.Object) bool {
	for _, ref := range obj.GetOwnerReferences() {
		owner := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}}
		if !apierrors.IsNotFound(cluster.Client.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: ref.Name}, owner)) {
			return false
		}
	}
	return len(obj.GetOwnerReferences()) > 0
}
