package placement

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// Shared selects the Secrets and ConfigMaps that may be sent to clusters.
var Shared = labels.SelectorFromSet(labels.Set{hubv1.ShareLabel: "true"})

// Cached selects those, and the hub's own snapshots of their content.
var Cached, _ = labels.Parse(hubv1.ShareLabel + " in (true," + SnapshotLabelValue + ")") // It is valid.

// Namespace returns the hub's namespace.
func (c *Catalog) Namespace() string { return c.namespace }

// Add is Set for objects that exist.
func (c *Catalog) Add(objects ...client.Object) {
	for _, obj := range objects {
		c.Set(obj, false)
	}
}

// Set replaces or removes the object of obj's kind and name. One that placement does
// not read is ignored.
func (c *Catalog) Set(obj client.Object, deleted bool) {
	switch obj := obj.(type) {
	case *hubv1.Spoke:
		c.setSpoke(obj, deleted)
	case *hubv1.Tombstone:
		c.setTombstone(obj, deleted)
	case *hubv1.MaintenanceWindow:
		c.setWindow(obj, deleted)
	case *hubv1.ClusterGrant:
		c.setGrant(obj, deleted)
	case *hubv1.Contract:
		c.setContract(obj, deleted)
	case *appsv1.ControllerRevision:
		c.setRevision(obj, deleted)
	case *corev1.Secret:
		if obj.Namespace == c.namespace && obj.Name == names.DigestKeySecret {
			c.SetDigestKey(obj.Data[DigestKeyItem])
		}
		if id, ok := strings.CutPrefix(obj.Name, names.SnapshotPrefix); ok && obj.Namespace == c.namespace {
			c.setSnapshot(id, obj, deleted)
		}
		c.setSecret(obj, deleted || !Shared.Matches(labels.Set(obj.Labels)))
	case *corev1.ConfigMap:
		c.setConfigMap(obj, deleted || !Shared.Matches(labels.Set(obj.Labels)))
	case hubv1.Policy:
		c.setPolicy(kinds.OfPolicy(obj), obj, deleted)
	}
}
