// Package gateway serves the spokes' streams: it sends each what placement
// says it should hold, and writes what it reports to its SpokeReport. Every
// replica serves, and any replica can serve any spoke.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/kube/watchguard"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// stopTimeout is how long calls may take to end once the process stops.
	stopTimeout = 3 * time.Second

	// reportBytesPerSecond is one replica's budget for SpokeReports.
	reportBytesPerSecond = 2 << 20

	// concurrentReports bounds the SpokeReports that one replica is writing, failures aside.
	concurrentReports = 32
)

// Options are what a Gateway is made of.
type Options struct {
	Address     string
	Credentials *trust.Credentials
	Enrollment  linkv1.EnrollmentServiceServer
	Market      linkv1.MarketServiceServer
	Hub         cluster.Cluster
	Catalog     *placement.Catalog
	Feed        *feed.Feed
	Watches     *watchguard.Guard
	Replicas    *replica.Set
	Events      *announce.Recorder
}

// Gateway is the gRPC server that spokes dial.
type Gateway struct {
	linkv1.UnimplementedLinkServiceServer

	opts        Options
	sessions    *sessions
	server      *grpc.Server
	admission   *admission
	budget      *rate.Limiter
	reportTurns *semaphore.Weighted
	serving     atomic.Bool

	// contests says when each began.
	contests *limit.Recent[contest, time.Time]

	// stopping is closed when the process stops, which is after any Drain.
	stopping <-chan struct{}
}

// New returns a gateway, which the caller starts.
func New(opts Options) *Gateway {
	g := &Gateway{
		opts:        opts,
		sessions:    newSessions(),
		admission:   newAdmission(),
		contests:    limit.NewRecent[contest](time.Now),
		budget:      rate.NewLimiter(reportBytesPerSecond, 4*report.MaxBytes),
		reportTurns: semaphore.NewWeighted(concurrentReports),
		server:      newServer(opts.Credentials),
	}
	linkv1.RegisterLinkServiceServer(g.server, g)
	linkv1.RegisterEnrollmentServiceServer(g.server, opts.Enrollment)
	linkv1.RegisterMarketServiceServer(g.server, opts.Market)
	return g
}

// NeedLeaderElection returns false.
func (*Gateway) NeedLeaderElection() bool { return false }

// Ready is a readiness check.
func (g *Gateway) Ready(*http.Request) error {
	if !g.serving.Load() {
		return errors.New("the gateway is not serving")
	}
	return nil
}

// Start serves until ctx ends.
func (g *Gateway) Start(ctx context.Context) error {
	g.stopping = ctx.Done()
	g.opts.Catalog.Listen(g.sessions)
	if err := errors.Join(
		g.opts.Feed.WaitForSync(ctx),
		kube.Follow(ctx, g.opts.Hub.GetCache(), &hubv1.SpokeReport{}, g.sessions.reportChanged),
		g.opts.Replicas.Join(ctx),
	); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", g.opts.Address)
	if err != nil {
		return fmt.Errorf("opening the gateway's port: %w", err)
	}

	context.AfterFunc(ctx, func() {
		g.serving.Store(false)
		time.AfterFunc(stopTimeout, g.server.Stop)
		g.server.GracefulStop()
	})

	log.FromContext(ctx).Info("The gateway is serving", "address", listener.Addr().String(), "replica", g.opts.Replicas.Self())
	g.serving.Store(true)
	return g.server.Serve(listener)
}
