package function

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/function/render"
)

// ensure makes or repairs a part. It returns a status if something is in the way.
func (s *syncer) ensure(ctx context.Context, part part) (*partStatus, error) {
	obj := part.obj
	if served, err := s.read(ctx, part); err != nil {
		return nil, err
	} else if !served {
		return s.apiMissing(), nil
	}
	exists := obj.GetUID() != ""
	switch {
	case exists && !s.owns(obj):
		s.requeue(pollInterval)
		return new(failed(reasons.Conflict, "the %s %s exists, and Hubward did not make it; delete it, or give the Function another name", part.kind, obj.GetName())), nil
	case obj.GetDeletionTimestamp() != nil:
		return new(progressing("the %s %s is being deleted, and will be made again", part.kind, obj.GetName())), nil
	case spokev1.IsPaused(obj):
		return new(paused(part)), nil
	}

	before := obj.DeepCopyObject()
	deferred, err := s.mutate(part)
	if err != nil {
		return nil, err
	}
	if !exists {
		log.FromContext(ctx).Info("Creating the " + part.kind)
		err = s.GetClient().Create(ctx, obj)
	} else if !equality.Semantic.DeepEqual(before, obj) {
		log.FromContext(ctx).Info("Updating the " + part.kind)
		err = s.GetClient().Update(ctx, obj)
		if set, ok := obj.(*appsv1.StatefulSet); ok && apierrors.IsInvalid(err) {
			var replacing *partStatus
			if replacing, err = s.replace(ctx, before.(*appsv1.StatefulSet), set, err); err == nil {
				return replacing, nil
			}
		}
	}
	switch {
	case apierrors.IsNotFound(err) && !exists && part.kind == vpaKind:
		return s.apiMissing(), nil // It was there, and has been uninstalled.
	case failures.IsRefusal(err):
		s.requeue(pollInterval)
		return new(failed(refusalReason(err.Error()), refusedPrefix+"%s: %v", part.kind, err)), nil
	case err != nil:
		return nil, fmt.Errorf("writing the %s %s: %w", part.kind, obj.GetName(), err)
	}
	s.deferred = s.deferred || deferred
	return nil, s.recordWrite(part, deferred)
}

const refusedPrefix = "the cluster refused the "

// recordWrite notes a part's digests. One whose rendering is deferred keeps the
// fingerprint of the rendering that it has.
func (s *syncer) recordWrite(part part, deferred bool) error {
	digests := map[string]func() (names.Digest, error){}
	if !deferred {
		digests[part.kind] = part.fingerprint
	}
	if part.inputs != nil {
		digests[inputsKey] = part.inputs
	}
	for key, digestOf := range digests {
		digest, err := digestOf()
		if err != nil {
			return err
		}
		s.function.Status.Written = labels.Merge(s.function.Status.Written, labels.Set{key: digest.String()})
	}
	return nil
}

// isUnasked reports whether a part differs from its rendering only because Hubward or its
// chart has changed. A function that cannot run has nothing to lose, and may need that change.
func (s *syncer) isUnasked(part part) bool {
	return part.fits != nil && part.obj.GetUID() != "" && !cannotRun(s.function) && part.fits()
}

// mutate leaves a spec alone only if it is what the API server made of the same
// rendering, since defaults and webhooks rule out a comparison with that. It also defers
// a new rendering that would restart pods unasked, and reports that.
func (s *syncer) mutate(part part) (deferred bool, _ error) {
	obj, f := part.obj, s.function
	fingerprint, err := part.fingerprint()
	if fingerprint.String() != f.Status.Written[part.kind] {
		if deferred = s.isUnasked(part); !deferred {
			part.reset()
		}
	}
	if part.scale != nil {
		part.scale()
	}
	obj.SetLabels(labels.Merge(obj.GetLabels(), render.Labels(f.Name)))
	controller.Stamp(obj)
	if !metav1.IsControlledBy(obj, f) {
		owner := metav1.NewControllerRef(f, spokev1.GroupVersion.WithKind(spokev1.FunctionKind))
		obj.SetOwnerReferences(append(slices.DeleteFunc(obj.GetOwnerReferences(), s.isOwner), *owner))
	}
	return deferred, err
}

// read fills in a wanted part's object if it exists, and reports whether its
// kind is served. The cache lacks a new object, and one without our label.
func (s *syncer) read(ctx context.Context, part part) (bool, error) {
	key := client.ObjectKeyFromObject(part.obj)
	if part.kind == vpaKind {
		if served, err := s.watchVPAs(ctx); !served || err != nil {
			return false, err
		}
	} else if s.GetClient().Get(ctx, key, part.obj) == nil {
		return true, nil
	}
	return true, client.IgnoreNotFound(s.GetAPIReader().Get(ctx, key, part.obj))
}

// remove deletes a part, and returns a status if it is paused.
func (s *syncer) remove(ctx context.Context, part part, reader client.Reader) (*partStatus, error) {
	obj, f := part.obj, s.function
	if part.kind == vpaKind {
		if f.Spec.Pod.VPA == nil && f.Status.Written[vpaKind] == "" && !s.watchingVPAs.Load() {
			return nil, nil
		}
		reader = s.GetAPIReader()
	}
	switch err := reader.Get(ctx, client.ObjectKeyFromObject(obj), obj); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err):
	case err != nil:
		return nil, fmt.Errorf("reading the %s %s: %w", part.kind, obj.GetName(), err)
	case !s.owns(obj), obj.GetDeletionTimestamp() != nil:
	case spokev1.IsPaused(obj):
		return new(paused(part)), nil
	default:
		log.FromContext(ctx).Info("Deleting the " + part.kind)
		if err := s.delete(ctx, obj); err != nil {
			return nil, err
		}
	}
	if f.DeletionTimestamp == nil {
		delete(f.Status.Written, part.kind)
	}
	return nil, nil
}

func (s *syncer) delete(ctx context.Context, obj client.Object) error {
	return kube.Delete(ctx, s.GetClient(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// owns reports whether an object with a part's name was made for this Function. A
// restore from a backup drops owner references or changes UIDs, so the stamp counts too.
func (s *syncer) owns(obj client.Object) bool {
	if metav1.IsControlledBy(obj, s.function) || obj.GetAnnotations()[ownerAnnotation] == string(s.function.UID) {
		return true
	}
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return !controller.IsCopy(obj) && s.isOwner(*owner)
	}
	// A part of format version 1 has no stamp.
	return controller.HasOwnStamp(obj) || (!controller.IsCopy(obj) && obj.GetLabels()[spokev1.FunctionLabel] == render.Name(s.function.Name))
}

// isOwner is also true of an earlier Function of the same name.
func (s *syncer) isOwner(ref metav1.OwnerReference) bool {
	return ref.APIVersion == spokev1.GroupVersion.String() && ref.Kind == spokev1.FunctionKind && ref.Name == s.function.Name
}

func (s *syncer) apiMissing() *partStatus {
	s.requeue(pollInterval)
	return new(failed(reasons.VPANotInstalled, "pod.vpa needs the API autoscaling.k8s.io/v1; install the Vertical Pod Autoscaler"))
}

func paused(part part) partStatus {
	return waiting(reasons.Paused, `the %s %s has the annotation %s: "false"`, part.kind, part.obj.GetName(), spokev1.ManagedAnnotation)
}
