package placement

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// Add fills a catalog that has no Feed, to ask what a hub would do. An object
// replaces that of its name, and one that placement does not read is ignored.
func (c *Catalog) Add(objects ...client.Object) {
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *hubv1.Spoke:
			c.setSpoke(obj, false)
		case *hubv1.Tombstone:
			c.setTombstone(obj, false)
		case *hubv1.Contract:
			c.setContract(obj, false)
		case *appsv1.ControllerRevision:
			c.setRevision(obj, false)
		case *corev1.Secret:
			if obj.Namespace == c.namespace && obj.Name == names.DigestKeySecret {
				c.SetDigestKey(obj.Data[DigestKeyItem])
			}
			c.setSecret(obj, obj.Labels[hubv1.ShareLabel] != "true")
		case *corev1.ConfigMap:
			c.setConfigMap(obj, obj.Labels[hubv1.ShareLabel] != "true")
		case hubv1.Policy:
			c.setPolicy(kinds.OfPolicy(obj), obj, false)
		}
	}
}
