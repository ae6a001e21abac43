package leave

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

const (
	pollInterval = 250 * time.Millisecond

	// contractsTimeout is how long a hub has to end a cluster's contracts.
	contractsTimeout = 30 * time.Second
)

// remove deletes these objects, but not newer ones of the same name, and waits for their
// finalizers.
func (d *departure) remove(ctx context.Context, objects []client.Object) error {
	for _, obj := range objects {
		err := d.cluster.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting %s: %w", nameOf(obj), err)
		}
	}
	for _, obj := range objects {
		live := obj.DeepCopyObject().(client.Object)
		if err := d.await(ctx, "the spoke to let go of "+nameOf(obj), func(ctx context.Context) (bool, error) {
			err := d.cluster.Get(ctx, client.ObjectKeyFromObject(obj), live)
			return err != nil || live.GetUID() != obj.GetUID(), client.IgnoreNotFound(err)
		}); err != nil {
			return err
		}
		fmt.Fprintln(d.out, nameOf(obj), "deleted")
	}
	return nil
}

// disconnect tells the spoke to leave. It returns once the spoke has closed its link and
// deleted its key and records, after which it recreates no object.
func (d *departure) disconnect(ctx context.Context) error {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: d.namespace, Name: names.SpokeConfigMap}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, spokev1.LeftAnnotation))
	if err := d.cluster.Patch(ctx, configMap, patch, client.FieldOwner(names.Manager)); err != nil {
		return fmt.Errorf("telling the spoke to leave: %w", err)
	}
	return d.await(ctx, "the spoke, which must be running and as new as this command, to drop its link", func(ctx context.Context) (bool, error) {
		now := &leavePlan{}
		err := d.readJoined(ctx, now)
		return !now.joined, err
	})
}

// findSpoke reads the cluster's Spoke. It refuses one that has the cluster's name but
// another cluster's key.
func (d *departure) findSpoke(ctx context.Context, plan *leavePlan) error {
	if d.hub == nil {
		return nil
	}
	if plan.name == "" {
		fmt.Fprintln(d.notes, "The cluster has no certificate that names its Spoke, so nothing is deleted on the hub.")
		fmt.Fprintln(d.notes, "If an earlier run left it there, run on the hub: kubectl delete spoke NAME")
		return nil
	}
	spoke := &hubv1.Spoke{}
	switch err := d.hub.Get(ctx, client.ObjectKey{Name: plan.name}, spoke); {
	case apierrors.IsNotFound(err):
		fmt.Fprintf(d.notes, "That hub has no Spoke %q, so nothing is deleted there.\n", plan.name)
	case err != nil:
		return fmt.Errorf("reading the Spoke %q: %w", plan.name, err)
	case spoke.Annotations[hubv1.KeyAnnotation] != plan.key:
		return fmt.Errorf("the Spoke %s of that hub does not pin this cluster's key; name the right hub, or none", spoke.Name)
	default:
		plan.spoke = spoke
	}
	return nil
}

// deleteSpoke deletes the cluster's Spoke on the hub.
func (d *departure) deleteSpoke(ctx context.Context, plan *leavePlan) error {
	spoke := plan.spoke
	if spoke == nil {
		return nil
	}
	err := d.endContracts(ctx, spoke)
	if err == nil {
		err = d.hub.Delete(ctx, spoke, client.Preconditions{UID: &spoke.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("the hub still has the cluster; run there: kubectl delete spoke %s: %w", spoke.Name, err)
	}
	fmt.Fprintln(d.out, nameOf(spoke), "deleted on the hub")
	return nil
}

// endContracts revokes the Spoke if the hub still lists open contracts for it, and waits
// for them to end. The hub ends the contracts of a revoked Spoke, but not of a missing
// one.
func (d *departure) endContracts(ctx context.Context, spoke *hubv1.Spoke) error {
	ctx, cancel := context.WithTimeout(ctx, contractsTimeout)
	defer cancel()
	return d.await(ctx, "the hub to end the cluster's contracts", func(ctx context.Context) (bool, error) {
		var contracts hubv1.ContractList
		if err := d.hub.List(ctx, &contracts); err != nil {
			return false, err
		}
		open := slices.ContainsFunc(contracts.Items, func(c hubv1.Contract) bool {
			return (c.Spec.Buyer == spoke.Name || c.Spec.Provider == spoke.Name) && !c.Status.Phase.IsFinal()
		})
		if open && !spoke.Spec.Revoked {
			return false, d.hub.Patch(ctx, spoke, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"revoked":true}}`, spoke.UID)))
		}
		if !open {
			return true, nil
		}
		hub, err := d.hub.Liveness.Check(ctx)
		return false, cmp.Or(err, hub.Err())
	})
}

// await polls until done is true. After two seconds, it prints what it waits for.
func (d *departure) await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	began, said := time.Now(), false
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		if !said && time.Since(began) > 2*time.Second {
			said = true
			fmt.Fprintf(d.notes, "Waiting for %s.\n", what)
		}
		return done(ctx)
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("gave up waiting for %s; the command can be repeated", what)
	default:
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
}
