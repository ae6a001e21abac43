package liveness

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/names"
)

// Status says whether a replica of the hub is running.
type Status struct {
	// Running is Unknown if the user's rights do not reveal it.
	Running   metav1.ConditionStatus `json:"running"`
	Namespace string                 `json:"namespace"`

	// Message and Fix are empty while it runs.
	Message string `json:"message,omitempty"`
	Fix     string `json:"fix,omitempty"`

	// Lasting is true if no replica will start by itself, so waiting is useless.
	Lasting bool `json:"-"`
}

// Stopped reports whether it is known that no replica runs.
func (s Status) Stopped() bool { return s.Running == metav1.ConditionFalse }

// Err returns nil unless the hub has stopped.
func (s Status) Err() error {
	if !s.Stopped() {
		return nil
	}
	return fmt.Errorf("%s; %s", s.Message, s.Fix)
}

// Warning returns the lines that go above a stopped hub's statuses, or "".
func (s Status) Warning(style output.Style) string {
	if !s.Stopped() {
		return ""
	}
	return fmt.Sprintf("%s %s.\nClusters keep what they hold. What the hub last recorded of them may be out of date, and no change reaches them.\nFix: %s\n",
		style.Paint(output.Bad, "Warning:"), s.Message, s.Fix)
}

// observation is what a user could read of a hub.
type observation struct {
	namespace string

	// guessed is true if the hub may as well be in another namespace.
	guessed bool

	// If deployment is nil and noDeployment is false, the user may not read the Deployment.
	deployment   *appsv1.Deployment
	noDeployment bool

	leases       []coordinationv1.Lease
	leasesListed bool

	// viewLease is the one in a tenant's own namespace.
	viewLease *coordinationv1.Lease

	// now is the API server's time.
	now time.Time
}

func (o observation) status() Status {
	running := Status{Running: metav1.ConditionTrue, Namespace: o.namespace}
	seePods := fmt.Sprintf("see why with: kubectl -n %s describe pods -l app.kubernetes.io/name=%s", o.namespace, names.Hub)
	switch d := o.deployment; {
	case d != nil && ptr.Deref(d.Spec.Replicas, 1) == 0 && d.Status.Replicas == 0:
		return o.stopped("its Deployment is scaled to zero", fmt.Sprintf("kubectl -n %s scale deployment/%s --replicas 2", o.namespace, names.Hub), true)
	case slices.ContainsFunc(o.leases, o.isCurrent), o.viewLease != nil && o.isCurrent(*o.viewLease):
		return running
	case o.viewLease != nil:
		return o.stopped("none renews the Lease "+o.viewLease.Namespace+"/"+o.viewLease.Name, "tell the hub's administrator", false)
	case o.guessed && d == nil && len(o.leases) == 0 && (o.leasesListed || o.noDeployment):
		return o.unknown("there is no trace of it in "+o.namespace, "if it has another namespace, name that with --hub-namespace")
	case o.noDeployment:
		return o.stopped("it has no Deployment", "install the hub chart again, or if the hub is gone for good and deletions hang, run: hubward cleanup hub", true)
	case o.leasesListed:
		return o.stopped("none renews its Lease", seePods, false)
	case d == nil:
		return o.unknown("you may not list the Leases in "+o.namespace, "ask for that right")
	case d.Status.ReadyReplicas == 0:
		return o.stopped("none of its pods is ready", seePods, false)
	default:
		return running
	}
}

// isCurrent goes by the time at which the API server took the last renewal, and not
// by the replica's own clock.
func (o observation) isCurrent(lease coordinationv1.Lease) bool {
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
	for _, entry := range lease.ManagedFields {
		if entry.Manager == names.Hub && entry.Time != nil {
			renewed = entry.Time.Time
		}
	}
	return o.now.Sub(renewed) <= time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
}

func (o observation) stopped(why, fix string, lasting bool) Status {
	return Status{metav1.ConditionFalse, o.namespace, fmt.Sprintf("no replica of the hub is running in %s: %s", o.namespace, why), fix, lasting}
}

func (o observation) unknown(why, fix string) Status {
	return Status{Running: metav1.ConditionUnknown, Namespace: o.namespace, Message: why, Fix: fix}
}
