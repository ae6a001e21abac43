// Package replica tracks which gateway processes are alive. Each renews a Lease, so that the leader
// can mark the spokes of a crashed one as disconnected.
package replica

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
)

const (
	leaseDuration = 15 * time.Second
	renewInterval = leaseDuration / 3

	// deleteAfter is how long after its last renewal a Lease is deleted.
	deleteAfter = 4 * leaseDuration

	// addressAnnotation on a Lease says where the other replicas reach its holder.
	addressAnnotation = "hubward.dev/peer-address"
)

// LeaseCache is how the hub's cache must restrict Leases.
func LeaseCache(namespace string) cache.ByObject {
	return cache.ByObject{Label: labels.SelectorFromSet(names.ReplicaLabels), Namespaces: map[string]cache.Config{namespace: {}}}
}

// Set is the hub's replicas, as this one sees them.
type Set struct {
	hub     cluster.Cluster
	lease   client.ObjectKey
	self    string
	address string
	started time.Time
	changed wake.Signal

	mu     sync.Mutex
	leases map[string]observedLease
}

// observedLease is a Lease, and the time at which this process last saw it change. Using this
// process's own clock makes clock skew between pods harmless.
type observedLease struct {
	lease *coordinationv1.Lease
	at    time.Time
}

// NewSet returns the set that this pod belongs to. The others reach it at address.
func NewSet(hub cluster.Cluster, namespace, podName, address string) *Set {
	return &Set{
		hub:     hub,
		lease:   client.ObjectKey{Namespace: namespace, Name: leaseName(podName)},
		self:    podName + "_" + rand.Text()[:8],
		address: address,
		started: time.Now(),
		changed: wake.New(),
		leases:  map[string]observedLease{},
	}
}

func leaseName(podName string) string { return names.Child("gateway", podName) }

// isReplica reports whether a Lease is a replica's, and no copy under another name.
func isReplica(lease *coordinationv1.Lease) bool {
	podName, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return lease.Name == leaseName(podName)
}

// Self identifies this process. A restarted container has a new identity.
func (s *Set) Self() string { return s.self }

// Alive reports whether a replica holds a current Lease.
func (s *Set) Alive(id string) bool { return s.alive().Has(id) }

// Lost reports whether a replica's spokes count as disconnected. It is false just after this process
// has started: after a restart of the hub the spokes are reconnecting, and marking them all would only
// make their status flap.
func (s *Set) Lost(id string) bool { return s.pastStartup() && !s.Alive(id) }

// Peers returns the addresses of the other replicas that hold a current Lease.
func (s *Set) Peers() (addresses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, seen := range s.leases {
		if address := seen.lease.Annotations[addressAnnotation]; address != "" && name != s.lease.Name && time.Since(seen.at) < leaseDuration {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Changed receives when Lost may give new answers. It has one reader.
func (s *Set) Changed() <-chan struct{} { return s.changed }

// Join creates this process's Lease and watches the others. The Lease is renewed until ctx ends, and
// is then left to lapse while the spokes move to other replicas.
func (s *Set) Join(ctx context.Context) error {
	if err := s.renew(ctx); err != nil {
		return err
	}
	if err := kube.Follow(ctx, s.hub.GetCache(), &coordinationv1.Lease{}, s.observe); err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.renew(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "This replica may soon count as lost")
		}
		s.deleteLapsed(ctx)
	}, renewInterval)

	var known sets.Set[string]
	go wait.UntilWithContext(ctx, func(context.Context) {
		if alive := s.alive(); s.pastStartup() && !alive.Equal(known) {
			known = alive
			s.changed.Raise()
		}
	}, time.Second)
	return nil
}

func (s *Set) pastStartup() bool { return time.Since(s.started) > leaseDuration }

func (s *Set) alive() sets.Set[string] {
	s.mu.Lock()
	defer s.mu.Unlock()
	alive := sets.New(s.self)
	for _, seen := range s.leases {
		if time.Since(seen.at) < leaseDuration {
			alive.Insert(ptr.Deref(seen.lease.Spec.HolderIdentity, ""))
		}
	}
	return alive
}

func (s *Set) observe(lease *coordinationv1.Lease, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if deleted || !isReplica(lease) {
		delete(s.leases, lease.Name)
	} else if seen, ok := s.leases[lease.Name]; !ok || seen.lease.ResourceVersion != lease.ResourceVersion {
		s.leases[lease.Name] = observedLease{lease: lease, at: time.Now()}
	}
}

func (s *Set) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	lease := coordinationac.Lease(s.lease.Name, s.lease.Namespace).WithLabels(names.ReplicaLabels).WithSpec(coordinationac.LeaseSpec().
		WithHolderIdentity(s.self).
		WithLeaseDurationSeconds(int32(leaseDuration.Seconds())).
		WithRenewTime(metav1.NowMicro()))
	lease.WithAnnotations(map[string]string{addressAnnotation: s.address})
	if err := s.hub.GetClient().Apply(ctx, lease, client.FieldOwner(names.Hub), client.ForceOwnership); err != nil {
		return fmt.Errorf("renewing the Lease %s: %w", s.lease, err)
	}
	return nil
}

func (s *Set) deleteLapsed(ctx context.Context) {
	var lapsed []*coordinationv1.Lease
	s.mu.Lock()
	for _, seen := range s.leases {
		if time.Since(seen.at) > deleteAfter {
			lapsed = append(lapsed, seen.lease.DeepCopy())
		}
	}
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	for _, lease := range lapsed {
		err := s.hub.GetClient().Delete(ctx, lease, client.Preconditions{ResourceVersion: &lease.ResourceVersion})
		if client.IgnoreNotFound(err) != nil {
			log.FromContext(ctx).Error(err, "Could not delete a lapsed Lease", "lease", lease.Name)
		}
	}
}
