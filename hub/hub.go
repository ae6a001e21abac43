// Package hub wires together the program that runs on a hub cluster. Every
// replica runs the gateway; the leader also writes status and Tombstones.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/apiproxy"
	"github.com/hubward/hubward/hub/crds"
	"github.com/hubward/hubward/hub/deletion"
	"github.com/hubward/hubward/hub/discovery"
	"github.com/hubward/hubward/hub/enroll"
	"github.com/hubward/hubward/hub/expiry"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/gateway"
	"github.com/hubward/hubward/hub/history"
	"github.com/hubward/hubward/hub/inventory"
	"github.com/hubward/hubward/hub/metrics"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/hub/sources"
	"github.com/hubward/hubward/hub/status"
	"github.com/hubward/hubward/hub/tenants"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/hub/tunnels"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/internal/source/fetch"
)

// Options are the hub's own flags.
type Options struct {
	GatewayAddress      string
	PeerAddress         string
	AccessAddress       string
	PodIP               string
	TLSDir              string
	PreviousTLSDir      string
	RetainedTLSDir      string
	Issuer              cmmeta.IssuerReference
	CertificateDuration time.Duration
	Brake               rollout.Brake
	AllowedSources      fetch.Prefixes
	DefaultGrant        bool
}

// everyReplica makes the manager start a Runnable whether or not this replica leads.
type everyReplica struct{ manager.Runnable }

func (everyReplica) NeedLeaderElection() bool { return false }

// Run runs the hub until ctx has ended, and the gateway has drained.
func Run(ctx context.Context, proc process.Options, opts Options) error {
	credentials, err := trust.Load(opts.TLSDir, opts.PreviousTLSDir, opts.RetainedTLSDir)
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, coordinationv1.AddToScheme, cmapi.AddToScheme, hubv1.AddToScheme)
	types.Register(authorizationv1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return err
	}
	// Much of the hub remembers resourceVersions, so a restore of etcd ends the process.
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	watches := &watchguard.Guard{OnRestore: stop}
	mgr, err := proc.NewManager(scheme, map[client.Object]cache.ByObject{
		&corev1.Secret{}:        feed.SharedCache(),
		&corev1.ConfigMap{}:     feed.SharedCache(),
		&coordinationv1.Lease{}: replica.LeaseCache(proc.Namespace),

		&appsv1.ControllerRevision{}: revision.Cache(proc.Namespace),
	}, func(o *manager.Options) { o.Cache.NewInformer = watches.NewInformer }, crds.MayBeMissing)
	if err != nil {
		return err
	}
	if err := enroll.Index(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("watching JoinTokens and Spokes: %w", err)
	}
	api, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}

	catalog := placement.NewCatalog(proc.Namespace)
	digestKey := &feed.DigestKey{API: api, Catalog: catalog}
	if err := digestKey.Load(ctx); err != nil {
		return err
	}
	catalogFeed, reported := feed.New(catalog, mgr.GetCache(), api), &reports.Store{}
	peers, err := net.Listen("tcp", opts.PeerAddress)
	if err != nil {
		return fmt.Errorf("opening the port for the other replicas: %w", err)
	}
	defer peers.Close()
	replicas := replica.NewSet(mgr, proc.Namespace, proc.PodName, net.JoinHostPort(opts.PodIP, strconv.Itoa(peers.Addr().(*net.TCPAddr).Port)))
	clusters := tunnels.New(tunnels.Options{Spoke: catalog.Spoke, Contracts: mgr.GetCache(), Peers: replicas.Peers, Key: digestKey.Key})
	events := announce.NewRecorder(mgr.GetEventRecorder(names.Hub))
	signer := &enroll.Signer{Client: api, Namespace: proc.Namespace, Issuer: opts.Issuer, Duration: opts.CertificateDuration}
	identify := gateway.Identify(credentials, catalog)
	market, histories := discovery.NewService(mgr, identify), history.NewRecorder(mgr)
	server := gateway.New(gateway.Options{
		Address:     opts.GatewayAddress,
		Credentials: credentials,
		Enrollment:  enroll.NewService(enroll.Options{Cache: mgr.GetCache(), API: api, Signer: signer, Credentials: credentials, Events: events}),
		Market:      market,
		Sources:     sources.NewService(api, catalog, identify),
		Tunnels:     clusters,
		API:         api,
		Cache:       mgr.GetCache(),
		Catalog:     catalog,
		Feed:        catalogFeed,
		Watches:     watches,
		Replicas:    replicas,
		Events:      events,
	})
	if opts.AccessAddress != "" {
		proxy := &apiproxy.Server{Address: opts.AccessAddress, Credentials: credentials, Config: mgr.GetConfig(), API: api, Clusters: clusters}
		if err := mgr.Add(everyReplica{proxy}); err != nil {
			return err
		}
	}
	if err := errors.Join(
		mgr.Add(everyReplica{credentials}),
		mgr.Add(everyReplica{digestKey}),
		mgr.Add(everyReplica{catalogFeed}),
		mgr.Add(everyReplica{market}),
		mgr.Add(everyReplica{server}),
		mgr.Add(everyReplica{manager.RunnableFunc(func(ctx context.Context) error { return clusters.ServePeers(ctx, peers) })}),
		mgr.AddReadyzCheck("gateway", server.Ready),

		// These run on the leader alone.
		mgr.Add(&trust.Publisher{Credentials: credentials, API: api, Namespace: proc.Namespace, Events: mgr.GetEventRecorder(names.Hub)}),
		status.SetupSpokes(mgr, status.SpokeInputs{Catalog: catalog, Replicas: replicas, Credentials: credentials, Events: events}),
		status.SetupPolicies(mgr, catalog, catalogFeed, reported, opts.Brake),
		tenants.DefaultGrant{API: api, Enabled: opts.DefaultGrant}.Setup(ctx, mgr),
		tenants.SetupViews(mgr, catalog, catalogFeed, reported, opts.Brake),
		sources.Setup(mgr, api, catalog, catalogFeed, opts.AllowedSources),
		deletion.Setup(mgr, api, catalog, catalogFeed, reported, opts.Brake),
		expiry.Setup(mgr, catalog, catalogFeed),
		histories.Setup(ctx, mgr),
		discovery.SetupContracts(mgr, histories.Record),
		inventory.Setup(mgr, proc.Namespace),
		metrics.Setup(mgr, catalog, catalogFeed),
	); err != nil {
		return err
	}

	context.AfterFunc(ctx, func() {
		server.Drain()
		stop(nil)
	})
	if err := mgr.Start(running); err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(running)
}
