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

	"google.golang.org/grpc"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/kube/watchguard"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// stopTimeout is how long calls may take to end once the process stops.
const stopTimeout = 3 * time.Second

// Options are a Gateway's dependencies.
type Options struct {
	Address     string
	Credentials *trust.Credentials
	Enrollment  linkv1.EnrollmentServiceServer
	Market      linkv1.MarketServiceServer
	Sources     linkv1.SourceServiceServer
	Tunnels     TunnelHandler
	Catalog     *placement.Catalog
	Feed        *feed.Feed
	Watches     *watchguard.Guard
	Replicas    *replica.Set
	Events      *announce.Recorder

	// API is not cached.
	API   client.Client
	Cache cache.Cache
}

// Gateway is the gRPC server that spokes dial.
type Gateway struct {
	linkv1.UnimplementedLinkServiceServer

	opts      Options
	sessions  *sessions
	server    *grpc.Server
	tunnels   *handOff
	admission *admission
	reports   *reportQueue
	serving   atomic.Bool

	// conflicts has the time at which each conflict began.
	conflicts *limit.Recent[identityConflict, time.Time]

	// stopping is closed when the process stops, which is after any Drain.
	stopping <-chan struct{}
}

// New returns a gateway, which the caller starts.
func New(opts Options) *Gateway {
	g := &Gateway{
		opts:      opts,
		sessions:  newSessions(),
		admission: newAdmission(),
		conflicts: limit.NewRecent[identityConflict](time.Now),
		reports:   newReportQueue(),
		tunnels:   newHandOff(),
	}
	g.server = newServer(opts.Credentials, g.tunnels)
	linkv1.RegisterLinkServiceServer(g.server, g)
	linkv1.RegisterEnrollmentServiceServer(g.server, opts.Enrollment)
	linkv1.RegisterMarketServiceServer(g.server, opts.Market)
	linkv1.RegisterSourceServiceServer(g.server, opts.Sources)
	return g
}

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
	g.reports.start(ctx)
	g.opts.Catalog.Listen(g.sessions)
	if err := errors.Join(
		g.opts.Feed.WaitUntilFilled(ctx),
		kube.Follow(ctx, g.opts.Cache, &hubv1.SpokeReport{}, g.sessions.reportChanged),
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
	go g.serveTunnels(ctx)
	return g.server.Serve(listener)
}
