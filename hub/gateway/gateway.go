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

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/internal/informer"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	handshakeTimeout = 10 * time.Second
	idleTimeout      = time.Minute
	drainTimeout     = 3 * time.Second

	// maxMessageBytes bounds one message from a spoke.
	maxMessageBytes = 1 << 20

	// maxCallsPerConnection is the two streams, with room for calls beside them.
	maxCallsPerConnection = 32

	// reportBytesPerSecond is one replica's budget for SpokeReports.
	reportBytesPerSecond = 2 << 20
)

// Options are what a Gateway is made of.
type Options struct {
	Address     string
	Credentials *Credentials
	Enrollment  linkv1.EnrollmentServiceServer
	Market      linkv1.MarketServiceServer
	Hub         cluster.Cluster
	Catalog     *placement.Catalog
	Feed        *placement.Feed
	Replicas    *replica.Set
}

// Gateway is the gRPC server that spokes dial.
type Gateway struct {
	linkv1.UnimplementedLinkServiceServer

	opts     Options
	sessions *sessions
	contests *contests
	budget   *rate.Limiter
	serving  atomic.Bool

	// stopping is closed when the process begins to shut down.
	stopping <-chan struct{}
}

// New returns a gateway, which the caller starts.
func New(opts Options) *Gateway {
	return &Gateway{
		opts:     opts,
		sessions: newSessions(),
		contests: &contests{bySpoke: map[string]contest{}},
		budget:   rate.NewLimiter(reportBytesPerSecond, 4*report.MaxBytes),
	}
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
		informer.Follow(ctx, g.opts.Hub.GetCache(), &hubv1.SpokeReport{}, g.sessions.reportChanged),
		g.opts.Replicas.Join(ctx),
	); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", g.opts.Address)
	if err != nil {
		return fmt.Errorf("opening the gateway's port: %w", err)
	}

	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(g.opts.Credentials.tlsConfig())),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		// TLS buffers already, and this would cost 32 KiB for each spoke.
		grpc.ReadBufferSize(0),
	)
	linkv1.RegisterLinkServiceServer(server, g)
	linkv1.RegisterEnrollmentServiceServer(server, g.opts.Enrollment)
	linkv1.RegisterMarketServiceServer(server, g.opts.Market)
	context.AfterFunc(ctx, func() {
		g.serving.Store(false)
		time.AfterFunc(drainTimeout, server.Stop)
		server.GracefulStop()
	})

	log.FromContext(ctx).Info("The gateway is serving", "address", listener.Addr().String(), "replica", g.opts.Replicas.Self())
	g.serving.Store(true)
	return server.Serve(listener)
}
