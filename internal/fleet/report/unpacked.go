package report

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

// Unpacked is what decisions need of a SpokeReport. The zero value stands for a missing one.
type Unpacked struct {
	// Object is nil if the cluster has no report, as after a restore.
	Object *hubv1.SpokeReport

	Entries Entries

	// ClosedAt is zero unless the stream is known to have ended.
	ClosedAt time.Time

	// HeardAfter is a moment after which the gateway has heard from the cluster.
	HeardAfter time.Time

	FullNamespaces []string

	// These are nil if the cluster has not reported its capacity.
	Architectures     []string
	Allocatable, Free market.Amounts
}

// Unpack reads a report. With an error, the result lacks only its entries.
func Unpack(report *hubv1.SpokeReport) (u Unpacked, err error) {
	u = Unpacked{
		Object: report, FullNamespaces: report.FullNamespaces,
		ClosedAt: ptr.Deref(report.Stream.ClosedAt, metav1.Time{}).Time, HeardAfter: ptr.Deref(report.Stream.HeardAfter, metav1.MicroTime{}).Time,
	}
	if c := report.Capacity; c != nil {
		u.Architectures, u.Allocatable, u.Free = c.Architectures, market.AmountsOf(c.Allocatable), market.AmountsOf(c.Free)
	}
	if u.Entries, err = entriesOf(report); err != nil {
		return u, fmt.Errorf("unpacking the SpokeReport %s: %w", report.Name, err)
	}
	return u, nil
}

// IsFull reports whether the cluster has no room for another object of a namespace, which is ""
// for a cluster-scoped one.
func (u *Unpacked) IsFull(namespace string) bool {
	return u.Entries.Len() >= wire.MaxObjects || slices.Contains(u.FullNamespaces, namespace) ||
		(namespace != "" && len(u.FullNamespaces) >= maxFullNamespaces)
}

// Observed returns whether the cluster has the object of an ID, and with which hash.
func (u *Unpacked) Observed(id names.Digest) rollout.Observed {
	if r := u.Entries.find(id); r != nil {
		return rollout.Observed{Exists: true, Hash: r.hash}
	}
	return rollout.Observed{}
}

// Problems returns the objects that need a look.
func (u *Unpacked) Problems() []hubv1.ObjectProblem {
	if u.Object == nil {
		return nil
	}
	return u.Object.Problems
}
