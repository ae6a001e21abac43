package inventory

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	profilev1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// Reconcile brings one ClusterProfile in line with the Spoke of its name.
func (p *publisher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	profiles := p.profiles.Load()
	if profiles == nil || !profiles.synced.Load() {
		return reconcile.Result{}, nil
	}
	spoke := &hubv1.Spoke{}
	if err := p.hub.GetCache().Get(ctx, req.NamespacedName, spoke); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	live := &profilev1.ClusterProfile{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: req.Name}}
	if err := profiles.Get(ctx, client.ObjectKeyFromObject(live), live); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}

	var err error
	switch foreign := live.UID != "" && live.Spec.ClusterManager.Name != managerName; {
	case spoke.UID != "" && foreign:
		p.hub.GetEventRecorder(names.Hub).Eventf(spoke, nil, corev1.EventTypeWarning, reasons.ProfileConflict, "Publish",
			"The ClusterProfile %s/%s belongs to the cluster manager %s, and is left alone", p.namespace, live.Name, live.Spec.ClusterManager.Name)
	case spoke.UID != "":
		err = announce.Failure(p.hub.GetEventRecorder(names.Hub), spoke, p.write(ctx, spoke, live))
	case live.UID != "" && !foreign && isFor(live, req.Name):
		err = p.client.Delete(ctx, live, client.Preconditions{UID: &live.UID})
	}
	if err != nil {
		return kube.RequeueIfStale(reconcile.Result{}, fmt.Errorf("writing the ClusterProfile %s: %w", req.Name, err))
	}
	return reconcile.Result{}, nil
}

// isFor reports whether a profile was made for the Spoke of a name. A copy under
// another name still names the first Spoke.
func isFor(profile *profilev1.ClusterProfile, spoke string) bool {
	owner := metav1.GetControllerOf(profile)
	return owner != nil && owner.Kind == "Spoke" && owner.Name == spoke
}

// write creates the profile if live has no UID, and otherwise updates only what differs.
func (p *publisher) write(ctx context.Context, spoke *hubv1.Spoke, live *profilev1.ClusterProfile) error {
	profile := live.DeepCopy()
	describe(profile, spoke)
	var err error
	if live.UID == "" {
		err = p.client.Create(ctx, profile)
	} else if !equality.Semantic.DeepEqual(profile, live) {
		err = p.client.Update(ctx, profile)
	}
	if err != nil {
		return err
	}
	if report(profile, spoke); equality.Semantic.DeepEqual(profile.Status, live.Status) {
		return nil
	}
	return p.client.Status().Update(ctx, profile)
}
