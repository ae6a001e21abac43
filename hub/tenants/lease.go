package tenants

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/fleet/view"
	"github.com/hubward/hubward/internal/names"
)

// A server-side apply names its object, so RBAC can hold even the create to that name.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=hubward-view,verbs=create;patch;delete

// A tenant cannot see the hub's pods, so the leader renews a Lease beside each view. It lasts
// through a change of leader.
const (
	renewInterval = 15 * time.Second
	leaseSeconds  = 60
)

// renewLeases renews that of each namespace with a view, until ctx ends.
func (p *publisher) renewLeases(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		p.mu.Lock()
		namespaces := p.leased.UnsortedList()
		p.mu.Unlock()
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		var errs []error
		for _, namespace := range namespaces {
			errs = append(errs, p.renew(ctx, namespace))
		}
		if err := errors.Join(errs...); err != nil && !errors.Is(err, context.Canceled) {
			log.FromContext(ctx).Error(err, "Tenants will take the hub for stopped")
		}
	}, renewInterval)
}

func (p *publisher) renew(ctx context.Context, namespace string) error {
	lease := coordinationac.Lease(view.LeaseName, namespace).WithLabels(map[string]string{names.ManagedByLabel: names.Manager}).
		WithSpec(coordinationac.LeaseSpec().WithHolderIdentity(names.Hub).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
	if err := p.api.Apply(ctx, lease, client.FieldOwner(names.Hub), client.ForceOwnership); err != nil {
		return fmt.Errorf("renewing the Lease %s/%s: %w", namespace, view.LeaseName, err)
	}
	return nil
}

// setLeased starts or stops renewing a namespace's Lease, and reports whether that is a change.
func (p *publisher) setLeased(namespace string, leased bool) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if changed = p.leased.Has(namespace) != leased; leased {
		p.leased.Insert(namespace)
	} else {
		p.leased.Delete(namespace)
	}
	return changed
}

// keepLease gives a namespace a Lease for as long as it has a view.
func (p *publisher) keepLease(ctx context.Context, namespace string, hasView, hadView bool) error {
	switch changed := p.setLeased(namespace, hasView); {
	case hasView && changed:
		return p.renew(ctx, namespace)
	case !hasView && hadView:
		return client.IgnoreNotFound(p.api.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: view.LeaseName}}))
	default:
		return nil
	}
}
