package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
)

// How long an answer of discovery is used: for a kind that it has, and for one that it lacks.
const (
	foundFor   = time.Minute
	missingFor = 50 * time.Millisecond
)

// ErrUnknownKind means that the cluster does not serve a kind in that version.
var ErrUnknownKind = errors.New("the cluster does not serve the kind")

// Resource is how the API server serves a kind.
type Resource struct {
	schema.GroupVersionResource

	Namespaced bool

	// HasStatus is true if it has the status subresource.
	HasStatus bool
}

// IsBuiltIn reports whether a group is one of Kubernetes's own.
func IsBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// Kinds looks up a cluster's kinds. Unlike a RESTMapper, it asks about one version of a group at a
// time, so a broken aggregated API harms no other. It also notices a CRD that changes or goes.
type Kinds struct {
	Discovery *discovery.DiscoveryClient

	// byVersion maps a GroupVersion to its served.
	byVersion sync.Map
}

type served struct {
	resources []metav1.APIResource
	at        time.Time
}

func (s served) find(gvk schema.GroupVersionKind) (Resource, bool) {
	i := slices.IndexFunc(s.resources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return Resource{}, false
	}
	name := s.resources[i].Name
	return Resource{
		GroupVersionResource: gvk.GroupVersion().WithResource(name),
		Namespaced:           s.resources[i].Namespaced,
		HasStatus:            slices.ContainsFunc(s.resources, func(r metav1.APIResource) bool { return r.Name == name+"/status" }),
	}, true
}

// Lookup returns the resource of a kind, or ErrUnknownKind.
func (k *Kinds) Lookup(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	var known served
	if stored, ok := k.byVersion.Load(gvk.GroupVersion()); ok {
		known = stored.(served)
	}
	resource, found := known.find(gvk)
	if age := time.Since(known.at); age > foundFor || (!found && age > missingFor) {
		list, err := k.Discovery.ServerResourcesForGroupVersionWithContext(ctx, gvk.GroupVersion().String())
		if known = (served{at: time.Now()}); err == nil {
			known.resources = list.APIResources
		} else if !apierrors.IsNotFound(err) {
			return Resource{}, fmt.Errorf("discovering %s: %w", gvk.GroupVersion(), err)
		}
		k.byVersion.Store(gvk.GroupVersion(), known)
		resource, found = known.find(gvk)
	}
	if !found {
		return Resource{}, fmt.Errorf("%w %s in %s", ErrUnknownKind, gvk.Kind, gvk.GroupVersion())
	}
	return resource, nil
}

// LookupAnyVersion is Lookup for a kind whose version may no longer be served.
func (k *Kinds) LookupAnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	resource, err := k.Lookup(ctx, gvk)
	if !errors.Is(err, ErrUnknownKind) {
		return resource, err
	}
	groups, listErr := k.Discovery.ServerGroupsWithContext(ctx)
	if listErr != nil {
		return Resource{}, fmt.Errorf("discovering the cluster's groups: %w", listErr)
	}
	for _, group := range groups.Groups {
		for i := 0; group.Name == gvk.Group && i < len(group.Versions) && errors.Is(err, ErrUnknownKind); i++ {
			resource, err = k.Lookup(ctx, gvk.GroupKind().WithVersion(group.Versions[i].Version))
		}
	}
	return resource, err
}

// Forget has every kind looked up anew, as after a change to a CRD.
func (k *Kinds) Forget() { k.byVersion.Clear() }
