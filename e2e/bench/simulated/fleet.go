// Package simulated runs spokes by the thousand. Each is the real link client,
// with its own key and mTLS connection, over a cluster that exists only in memory.
package simulated

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/link"
)

// Fleet is the simulated spokes of one hub.
type Fleet struct {
	// LabelsOf, if set, returns the labels with which Admit makes the i-th Spoke.
	LabelsOf func(i int) map[string]string

	// Fails, if set, reports whether every object fails on the i-th cluster.
	Fails func(i int) bool

	hub          *lab.Cluster
	token        string
	instructions atomic.Int64

	// gateways has each replica of the hub. They take the spokes in turn.
	gateways []settings.Hub

	mu          sync.Mutex
	stores      []*store
	warned      map[string]bool
	lastWarning string
}

// NewFleet returns an empty fleet for a hub, with a join token for so many clusters.
func NewFleet(ctx context.Context, hub *lab.Cluster, uses int) (*Fleet, error) {
	// The CLI says how to trust the hub.
	printed, err := hub.CreateToken(ctx, "unused", nil)
	if err != nil {
		return nil, err
	}
	f := &Fleet{hub: hub, token: rand.Text(), warned: map[string]bool{}}
	for i := 0; ; i++ {
		pod, err := hub.Hub().Replica(i).Pod()
		if err != nil && i == 0 {
			return nil, err
		} else if err != nil {
			break
		}
		// The lab's proxy would take six file descriptors for each spoke.
		f.gateways = append(f.gateways, settings.Hub{Address: pod.Addresses["8443"], CAPin: printed.CAPin, ServerName: printed.ServerName})
	}
	token := &hubv1.JoinToken{ObjectMeta: metav1.ObjectMeta{Name: "simulated"}, Spec: hubv1.JoinTokenSpec{
		SecretSHA256: wire.TokenHash(f.token), ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)), MaxUses: int32(uses), Names: []string{"*"},
	}}
	if err := hub.Client.Create(ctx, token); err != nil {
		return nil, fmt.Errorf("making the JoinToken: %w", err)
	}
	return f, nil
}

// Enrol starts spokes that all enrol at once, and run until ctx ends.
func (f *Fleet) Enrol(ctx context.Context, names []string) {
	for _, name := range names {
		f.start(ctx, name, &vault{})
	}
}

func (f *Fleet) start(ctx context.Context, name string, identity *vault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Clusters differ in size, as real ones do, so their reports differ too.
	i := len(f.stores)
	nodes := int64(3 + i%97)
	room := market.Amounts{market.CPU: nodes * 8000, market.Memory: nodes * 32 << 30, market.Pods: nodes * 110}
	capacity := &linkv1.Capacity{Nodes: int32(nodes), Architectures: []string{"amd64"}, Allocatable: room, Free: room}
	s := &store{life: ctx, fails: f.Fails != nil && f.Fails(i), capacity: capacity, instructions: &f.instructions, changed: wire.NewPending()}
	f.stores = append(f.stores, s)
	go (&link.Link{
		Name: name, Hub: f.gateways[i%len(f.gateways)], Store: s, Meter: s, Market: noMarket{}, ProcessID: rand.Text(),
		Client: identity, API: identity, Namespace: lab.SpokeNamespace,
		Token:             func(context.Context) string { return f.token },
		KubernetesVersion: func(context.Context) string { return "simulated" },
		Welcomed:          func(dial func() (*grpc.ClientConn, error)) { s.dial.Store(&dial) },
		Warn: func(message string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.warned[name], f.lastWarning = true, message
		},
	}).Run(logr.NewContext(ctx, logr.Discard()))
}

// Instructions counts what all spokes have been told to apply, keep or withdraw.
func (f *Fleet) Instructions() int { return int(f.instructions.Load()) }

// Held counts the objects that all clusters have.
func (f *Fleet) Held() (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.stores {
		s.mu.Lock()
		n += len(s.held)
		s.mu.Unlock()
	}
	return n
}

// AnsweredSince reports whether the hub has answered every spoke's inventory
// since a moment.
func (f *Fleet) AnsweredSince(moment time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.stores {
		if at := s.answeredAt.Load(); at == nil || at.Before(moment) {
			return false
		}
	}
	return true
}

// Warned counts the spokes that were refused, or failed an attempt to enrol.
func (f *Fleet) Warned() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.warned)
}

// LastWarning says why the last of those was.
func (f *Fleet) LastWarning() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastWarning
}
