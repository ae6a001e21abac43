package leave

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
)

// isOwedNotice reports whether obj is an Allocation whose buyer gets a notice period.
func isOwedNotice(obj client.Object) bool {
	a, isAllocation := obj.(*spokev1.Allocation)
	return isAllocation && a.Status.Phase == spokev1.ContractActive && a.Status.Notice != nil && a.Status.Notice.Duration > 0
}

// giveNotice deletes the Allocations whose buyers are owed notice, and fails until that is over.
// With --no-notice, it waives the notice instead.
func (d *departure) giveNotice(ctx context.Context, contracts []client.Object) error {
	var last time.Time
	for _, obj := range contracts {
		if !isOwedNotice(obj) {
			continue
		}
		a := obj.(*spokev1.Allocation).DeepCopy()
		var err error
		if d.noNotice {
			metav1.SetMetaDataAnnotation(&a.ObjectMeta, spokev1.ForceEndAnnotation, "true")
			err = d.cluster.Patch(ctx, a, client.MergeFrom(obj))
		} else if err = kube.Delete(ctx, d.cluster, a); err == nil {
			err = d.cluster.Get(ctx, client.ObjectKeyFromObject(a), a)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("ending %s: %w", nameOf(a), err)
		}
		if err == nil && a.DeletionTimestamp != nil && a.NoticeEnd().After(last) {
			last = a.NoticeEnd()
		}
	}
	if time.Now().Before(last) {
		return fmt.Errorf("the cluster has not left yet: its buyers have notice until %s; delete its Flavors so that nobody else buys, and run this again then, or now with --no-notice", market.FormatTime(metav1.NewTime(last)))
	}
	return nil
}
