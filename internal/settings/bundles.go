package settings

import (
	"errors"
	"fmt"

	"github.com/hubward/hubward/internal/kinds"
)

// ErrNoClusterRole means that the cluster's owner has given ClusterBundles no rights.
var ErrNoClusterRole = errors.New("the cluster's owner has given ClusterBundles no role; set bundles.clusterRole in its spoke chart, for example to cluster-admin")

// Bundles is what bundles may do on this cluster. Its zero value lets the hub place none.
type Bundles struct {
	ClusterRole string `json:"clusterRole"`

	// Namespaces holds patterns, as the lists of Accept do.
	Namespaces []string `json:"namespaces"`
}

// Check returns an error if key is a bundle that the hub may not place.
func (b Bundles) Check(key kinds.Key) error {
	switch kind := kinds.Named(key.Kind); {
	case kind == nil || !kind.IsBundle:
		return nil
	case !kind.Namespaced && b.ClusterRole == "":
		return ErrNoClusterRole
	case kind.Namespaced && !matches(b.Namespaces, key.Namespace):
		return fmt.Errorf("the cluster's owner does not accept Bundles in the namespace %s; add it to bundles.namespaces in its spoke chart", key.Namespace)
	}
	return nil
}
