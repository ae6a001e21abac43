package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/names"
)

// Inputs are all that placement depends on, for a placement.Catalog.
type Inputs struct {
	// Objects has stand-ins for the Secrets and ConfigMaps.
	Objects []client.Object

	// Blind are the namespaces whose Secrets or ConfigMaps the user may not list.
	Blind sets.Set[string]
}

// Inputs completes the snapshot, also for policies that are only proposed.
func (s *Snapshot) Inputs(ctx context.Context, hub client.Client, hubNamespace string, proposed ...client.Object) (Inputs, error) {
	in := Inputs{Blind: sets.New[string]()}
	for i := range s.Spokes {
		in.Objects = append(in.Objects, &s.Spokes[i])
	}
	for i := range s.Contracts {
		in.Objects = append(in.Objects, &s.Contracts[i])
	}
	for _, policy := range s.Policies {
		in.Objects = append(in.Objects, policy)
	}

	s.checkNamespace(ctx, hub, hubNamespace)

	var failure error
	add := func(what string, list client.ObjectList, opts ...client.ListOption) (listed bool) {
		err := hub.List(ctx, list, opts...)
		failure = errors.Join(failure, s.optional(what, err), meta.EachListItem(list, func(item runtime.Object) error {
			if partial, ok := item.(*metav1.PartialObjectMetadata); ok {
				item = StandIn(partial.Kind, partial)
			}
			in.Objects = append(in.Objects, item.(client.Object))
			return nil
		}))
		return err == nil
	}
	add("Tombstones", &hubv1.TombstoneList{})
	add("revisions", &appsv1.ControllerRevisionList{}, client.InNamespace(hubNamespace), client.MatchingLabelsSelector{Selector: revision.Selector()})
	namespaces := sets.New[string]()
	for _, obj := range slices.Concat(in.Objects, proposed) {
		if _, ok := obj.(hubv1.Policy); ok {
			namespaces.Insert(cmp.Or(obj.GetNamespace(), hubNamespace))
		}
	}
	for _, namespace := range sets.List(namespaces) {
		for _, kind := range []string{"Secret", "ConfigMap"} {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
			if !add("shared "+kind+"s in "+namespace, list, client.InNamespace(namespace), client.MatchingLabels{hubv1.ShareLabel: "true"}) {
				in.Blind.Insert(namespace)
			}
		}
	}
	return in, failure
}

// checkNamespace notes a namespace that is not the hub's, in which every revision
// and shared Secret would seem to be missing.
func (s *Snapshot) checkNamespace(ctx context.Context, hub client.Reader, namespace string) {
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.HubConfigMap}, &corev1.ConfigMap{}); apierrors.IsNotFound(err) &&
		(!s.Hub.Stopped() || s.Hub.Namespace != namespace) {
		s.Unread = append(s.Unread, fmt.Sprintf(
			"The hub's chart is not in the namespace %s, so revisions and shared Secrets may be missing below; name its own with --hub-namespace", namespace))
	}
}

// StandIn is a Secret or ConfigMap without its content.
func StandIn(kind string, obj metav1.Object) client.Object {
	identity := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels()}
	if kind == "Secret" {
		return &corev1.Secret{ObjectMeta: identity}
	}
	return &corev1.ConfigMap{ObjectMeta: identity}
}
