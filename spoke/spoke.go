// Package spoke wires together the program that runs on a spoke cluster.
package spoke

import (
	"context"
	"crypto/rand"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/spoke/bundle"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/function"
	"github.com/hubward/hubward/spoke/link"
	"github.com/hubward/hubward/spoke/nodes"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend"
	"github.com/hubward/hubward/spoke/registry"
	"github.com/hubward/hubward/spoke/tuning"
	"github.com/hubward/hubward/spoke/upgrade"
)

// Options are the spoke's own flags.
type Options struct {
	RelayAddress string
	AgentImage   string
}

// Run runs the spoke until ctx ends.
func Run(ctx context.Context, proc process.Options, opts Options) error {
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme, spokev1.AddToScheme)
	types.Register(authenticationv1.AddToScheme, authorizationv1.AddToScheme, networkingv1.AddToScheme)
	types.Register(function.AddToScheme)
	types.Register(recommend.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return err
	}
	home, err := proc.NewManager(scheme, map[client.Object]cache.ByObject{
		&corev1.Secret{}: provider.SecretCache(proc.Namespace),
	})
	if err != nil {
		return err
	}
	mgr, err := mcmanager.WithMultiCluster(home, provider.New(provider.Options{
		Home:       home,
		Namespace:  proc.Namespace,
		AgentImage: opts.AgentImage,
		Cache:      func() cache.Options { return proc.CacheOptions(clusterCache(proc.Namespace)) },
	}))
	if err != nil {
		return err
	}
	engine := bundle.NewEngine()
	if err := errors.Join(home.Add(engine), home.Add(link.Relay{Address: opts.RelayAddress, API: home.GetAPIReader(), Namespace: proc.Namespace})); err != nil {
		return err
	}
	if err := controller.OnEngage(mgr,
		leave,
		uplink{processID: rand.Text(), engine: engine, upgrades: upgrade.New(proc.PodName), nodeKinds: []nodes.Capability{registry.Capability{}, tuning.Capability{}}}.start,
		function.Start,
		recommend.Start,
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
