// Package inspect reads how one of Hubward's charts is set up on a cluster, and how it runs,
// for the commands that join a cluster or say why something does not work.
package inspect

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

// chartLabel has a chart's name, on each of its objects and pods.
const chartLabel = "app.kubernetes.io/name"

// FindChart returns the ConfigMap that has the chart's name, or nil if the chart
// is not installed. With no namespace it looks in the one that the chart's
// ClusterRoleBinding names, or failing that in the usual one.
func FindChart(ctx context.Context, c client.Reader, name, namespace, usual string) (_ *corev1.ConfigMap, err error) {
	if namespace == "" {
		if namespace, err = kube.ChartNamespace(ctx, c, name); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	configMap := &corev1.ConfigMap{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: cmp.Or(namespace, usual), Name: name}, configMap); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return configMap, nil
}

// Version returns the version of the chart that made an object.
func Version(obj metav1.Object) string { return obj.GetLabels()["app.kubernetes.io/version"] }

// NodeKinds returns the kinds whose objects configure nodes.
func NodeKinds() []*kinds.Kind {
	return slices.DeleteFunc(slices.Clone(kinds.All), func(kind *kinds.Kind) bool {
		_, configuresNodes := kind.New().(spokev1.NodeConfig)
		return !configuresNodes
	})
}
