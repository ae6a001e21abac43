package chaos

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/deals"
)

// contractWait is how long a restore waits for its cluster to have a contract.
const contractWait = 20 * time.Second

// restoredKinds are what each of the two faults restores.
var restoredKinds = map[kind][]string{
	restoreProvider: {"Allocation"},
	restoreBuyer:    {"Reservation", "Solver"},
}

// restoreObjects stops a spoke, and replaces its objects of some kinds as Velero would restore them:
// with new UIDs, and with no status and no owner. The market may well pass a cluster by, and then its
// spoke is only killed.
func (r *run) restoreObjects(ctx context.Context, f fault, s *spoke) error {
	patience, cancel := context.WithTimeout(ctx, contractWait)
	defer cancel()
	if await(patience, "a contract to restore", func() bool { return r.isRestorable(ctx, f.kind, s) }) != nil {
		f.kind = killSpoke
		return r.kill(ctx, f, s.Spoke())
	}
	s.restoring.Lock()
	defer s.restoring.Unlock()
	r.count(f)
	s.Spoke().Stop()
	defer s.Spoke().Release()
	for _, kind := range restoredKinds[f.kind] {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(spokev1.GroupVersion.WithKind(kind + "List"))
		if err := insist(ctx, "the "+kind+"s", func(ctx context.Context) error { return s.Client.List(ctx, list) }); err != nil {
			return err
		}
		// A backup leaves out what is being deleted.
		for _, obj := range slices.DeleteFunc(list.Items, func(obj unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil }) {
			if err := replace(ctx, s.Client, &obj); err != nil {
				return err
			}
		}
	}
	sleep(ctx, f.lasts)
	return nil
}

// isRestorable reports whether a cluster has a contract in the role that a fault restores. As the manual
// says, a buyer is restored only once a restored hub has its contracts again.
func (r *run) isRestorable(ctx context.Context, fault kind, s *spoke) (found bool) {
	for contract, solver := range r.market.standing() {
		switch {
		case fault == restoreProvider:
			r.market.note(func(l *deals.Log) {
				found = found || slices.ContainsFunc(l.Sales, func(sale deals.Sale) bool { return sale.Contract == contract && sale.Provider == s.Name })
			})
		case !strings.HasPrefix(solver, s.Name+"-"):
		case r.hub.Load().Client.Get(ctx, client.ObjectKey{Name: contract}, &hubv1.Contract{}) != nil:
			return false
		default:
			found = true
		}
	}
	return found
}

func replace(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	restored := &unstructured.Unstructured{Object: map[string]any{"spec": obj.Object["spec"]}}
	restored.SetGroupVersionKind(obj.GroupVersionKind())
	restored.SetNamespace(obj.GetNamespace())
	restored.SetName(obj.GetName())
	restored.SetLabels(obj.GetLabels())
	restored.SetAnnotations(obj.GetAnnotations())
	restored.SetFinalizers(obj.GetFinalizers())

	if err := c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))); err != nil {
		return err
	}
	if err := c.Delete(ctx, obj); err != nil {
		return err
	}
	return c.Create(ctx, restored)
}
