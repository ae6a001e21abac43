package dashboard_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const firstOffline, offlineEvery = 9, 47

// simulation is a SIMULATED fleet on a real hub. No cluster exists: it writes
// their Spokes and SpokeReports itself, and the hub writes every status.
type simulation struct {
	ctx     context.Context
	hub     *lab.Cluster
	catalog *placement.Catalog

	// replica is the gateway that the reports name, so that they count as connected.
	replica            string
	clusters, policies int
}

func newSimulation(ctx context.Context, g Gomega, hub *lab.Cluster) *simulation {
	var leases coordinationv1.LeaseList
	g.Expect(hub.Client.List(ctx, &leases, client.MatchingLabelsSelector{Selector: replica.LeaseCache(lab.HubNamespace).Label})).To(Succeed())
	g.Expect(leases.Items).To(HaveLen(1))
	return &simulation{ctx: ctx, hub: hub, catalog: placement.NewCatalog(lab.HubNamespace), replica: *leases.Items[0].Spec.HolderIdentity}
}

// grow adds clusters and policies. The policies come last, so that the hub
// aggregates each only once.
func (s *simulation) grow(g Gomega, clusters, policies int) {
	for i := s.policies; i < policies; i++ {
		policy := simulatedPolicy(i)
		g.Expect(s.hub.Client.Create(s.ctx, policy, client.DryRunAll)).To(Succeed()) // For its defaults.
		s.catalog.Add(policy)
	}
	var writes errgroup.Group
	writes.SetLimit(8)
	for i := range clusters {
		writes.Go(func() error {
			if i >= s.clusters {
				if err := s.hub.Client.Create(s.ctx, simulatedSpoke(i)); err != nil {
					return err
				}
			}
			return s.report(i, nil)
		})
	}
	g.Expect(writes.Wait()).To(Succeed())
	for i := s.policies; i < policies; i++ {
		g.Expect(s.hub.Client.Create(s.ctx, simulatedPolicy(i))).To(Succeed())
	}
	s.clusters, s.policies = clusters, policies
}

// report writes what a cluster holds, which is the same each time but for edit.
func (s *simulation) report(cluster int, edit func(*linkv1.ObjectStatus)) error {
	spoke, offline := simulatedSpoke(cluster), cluster%offlineEvery == firstOffline
	var statuses []*linkv1.ObjectStatus
	for _, key := range s.catalog.Keys() {
		policy, random := s.catalog.Policy(key), rand.New(rand.NewPCG(uint64(names.DigestOf(key.Name)), uint64(cluster)))
		if !policy.Selects(spoke) || (offline && random.IntN(3) == 0) {
			continue
		}
		hash, fault := policy.Check(policy.Plan.Head, spoke, rollout.Observed{})
		if fault != nil {
			return fmt.Errorf("%s: %s", key, fault.Message)
		}
		status := simulatedStatus(key, cluster, random)
		status.Key, status.Hash = wire.Key(key), hash
		if edit != nil {
			edit(status)
		}
		statuses = append(statuses, status)
	}

	reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: spoke.Name}}
	_, err := controllerutil.CreateOrUpdate(s.ctx, s.hub.Client, reported, func() error {
		reported.Stream = hubv1.Stream{ID: "simulated", Process: "simulated", Replica: s.replica, OpenedAt: metav1.Now()}
		if offline {
			reported.Stream.ClosedAt, reported.Stream.CloseReason = new(metav1.Now()), "no heartbeat for 35s"
		}
		return report.Fill(reported, statuses)
	})
	return err
}

func simulatedSpoke(i int) *hubv1.Spoke {
	region, tier := []string{"eu", "us", "eu", "ap"}[i%4], "prod"
	if i < 2 {
		tier = "canary"
	}
	return &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{
		Name:        fmt.Sprintf("%s-store-%03d", region, i+1),
		Labels:      map[string]string{"region": region, "tier": tier},
		Annotations: map[string]string{hubv1.KeyAnnotation: strings.Repeat("0", 64)},
	}}
}
