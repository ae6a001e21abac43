// Package tenants keeps what the hub holds for namespaces: the grant of the namespace
// default, and each namespace's FleetViews.
package tenants

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/view"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// +kubebuilder:rbac:groups=hub.hubward.dev,resources=fleetviews,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

const (
	// digestAnnotation lets the hub compare a FleetView without caching its content.
	digestAnnotation = "hubward.dev/digest"

	// policyAnnotation has the key of the policy whose revisions a FleetView holds.
	policyAnnotation = "hubward.dev/policy"
)

var (
	viewKind      = hubv1.GroupVersion.WithKind("FleetView")
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
)

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// fleetOf is the request for the part of a namespace's view that describes the clusters. Any other
// request is for a policy's revisions.
func fleetOf(namespace string) kinds.Key { return kinds.Key{Namespace: namespace} }

// Reconcile writes the FleetViews for one request.
func (p *publisher) Reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	namespace := metadataOf(namespaceKind)
	if err := p.cache.Get(ctx, client.ObjectKey{Name: key.Namespace}, namespace); err != nil || namespace.DeletionTimestamp != nil {
		p.setLeased(key.Namespace, false)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	parts, err := p.build(key)
	if err == nil && key == fleetOf(key.Namespace) {
		hadView := p.cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: partName(view.FleetSubject, 0)}, metadataOf(viewKind)) == nil
		err = p.keepLease(ctx, key.Namespace, len(parts) > 0, hadView)
	}
	if err == nil {
		err = p.store(ctx, key, parts)
	}
	return kube.RequeueIfStale(reconcile.Result{}, err)
}

func (p *publisher) build(key kinds.Key) ([]view.Part, error) {
	if key != fleetOf(key.Namespace) {
		if !p.Catalog.Knows(key) {
			p.forget(key)
		}
		return view.Split(p.History(key))
	}
	began := time.Now()
	p.note(key.Namespace, 0, true) // A change during the build must not be missed.
	items, err := p.Fleet(key.Namespace)
	if err != nil {
		return nil, err
	}
	parts, err := view.Split(items)
	p.note(key.Namespace, time.Since(began), len(items) > 0)
	return parts, err
}

func partName(subject string, index int) string { return fmt.Sprintf("%s-%d", subject, index) }

// store writes the parts that differ, and deletes those after the last.
func (p *publisher) store(ctx context.Context, key kinds.Key, parts []view.Part) error {
	wanted := metav1.ObjectMeta{Namespace: key.Namespace, Labels: map[string]string{view.SubjectLabel: view.FleetSubject, names.ManagedByLabel: names.Manager}}
	if key != fleetOf(key.Namespace) {
		wanted.Labels[view.SubjectLabel] = key.ID().String()
		metav1.SetMetaDataAnnotation(&wanted, policyAnnotation, key.String())
	}
	for i := 0; ; i++ {
		wanted.Name = partName(wanted.Labels[view.SubjectLabel], i)
		live := metadataOf(viewKind)
		err := p.cache.Get(ctx, client.ObjectKey{Namespace: wanted.Namespace, Name: wanted.Name}, live)
		switch {
		case client.IgnoreNotFound(err) != nil:
		case i >= len(parts) && apierrors.IsNotFound(err):
			return nil
		case i >= len(parts):
			err = client.IgnoreNotFound(p.api.Delete(ctx, &hubv1.FleetView{ObjectMeta: wanted}))
		case live.Annotations[digestAnnotation] != parts[i].Digest():
			err = p.write(ctx, &hubv1.FleetView{ObjectMeta: *wanted.DeepCopy()}, parts[i], live.ResourceVersion)
		}
		if err != nil {
			return fmt.Errorf("writing the FleetView %s/%s: %w", wanted.Namespace, wanted.Name, err)
		}
	}
}

func (p *publisher) write(ctx context.Context, obj *hubv1.FleetView, part view.Part, version string) (err error) {
	if obj.Packed, err = part.Pack(); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, digestAnnotation, part.Digest())
	if obj.ResourceVersion = version; version == "" {
		return p.api.Create(ctx, obj)
	}
	return p.api.Update(ctx, obj)
}
