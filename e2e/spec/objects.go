package spec

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// Named is the metadata of an object that has no namespace.
func Named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

// In is the metadata of an object that has one.
func In(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// Create makes an object, and deletes it when the spec ends.
func Create[T client.Object](ctx context.Context, cluster *lab.Cluster, obj T) T {
	GinkgoHelper()
	Expect(cluster.Client.Create(ctx, obj)).To(Succeed())
	DeferCleanup(func(ctx context.Context) { Remove(ctx, cluster, obj) })
	return obj
}

// Remove deletes an object if it is there, and waits until it is gone. A controller may have
// created another of the same name by then.
func Remove[T client.Object](ctx context.Context, cluster *lab.Cluster, obj T) {
	GinkgoHelper()
	live := obj.DeepCopyObject().(T)
	err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), live)
	if apierrors.IsNotFound(err) {
		return
	}
	Expect(err).NotTo(HaveOccurred())
	uid := live.GetUID()
	Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, live))).To(Succeed())
	Eventually(ctx, Fetch(cluster, obj)).Should(Or(BeNil(), HaveField("GetUID()", Not(Equal(uid)))))
}

// Fetch returns a function that reads the object of like's kind and name. It gives
// nil if there is none.
func Fetch[T client.Object](cluster *lab.Cluster, like T) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		var none T
		obj := like.DeepCopyObject().(T)
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(like), obj); err != nil {
			return none, client.IgnoreNotFound(err)
		}
		return obj, nil
	}
}

// Get reads an object that must exist.
func Get[T client.Object](ctx context.Context, cluster *lab.Cluster, like T) T {
	GinkgoHelper()
	obj, err := Fetch(cluster, like)(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(obj).NotTo(BeNil(), "%s has no %T %s", cluster.Name, like, like.GetName())
	return obj
}

// Edit changes the newest version of an object.
func Edit[T client.Object](ctx context.Context, cluster *lab.Cluster, like T, change func(T)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		obj := Get(ctx, cluster, like)
		change(obj)
		return cluster.Client.Update(ctx, obj)
	})).To(Succeed())
}

// Have matches a field of an object that exists.
func Have[V any](field string, expected V) types.GomegaMatcher {
	return And(Not(BeNil()), HaveField(field, expected))
}

// GrantOf returns a ClusterGrant that gives some namespaces every cluster.
func GrantOf(namespaces ...string) *hubv1.ClusterGrant {
	return &hubv1.ClusterGrant{ObjectMeta: Named(namespaces[0]), Spec: hubv1.ClusterGrantSpec{Namespaces: namespaces}}
}
