package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/kube/starting"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// probeTimeout bounds each call before a cluster's cache runs.
	probeTimeout = 10 * time.Second

	// steadyAfter is how long a cluster must be engaged for the backoff to start over.
	steadyAfter = 5 * time.Second
)

var backoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt, Cap: 15 * time.Second}

var (
	errSettingsChanged = errors.New("the settings changed")
	errAwaitingHome    = errors.New("the home cluster's settings are not known yet")
)

// serve keeps one cluster engaged until ctx ends. Restarts that follow one another
// closely back off, whatever their cause.
func (p *Provider) serve(ctx context.Context, aware multicluster.Aware, name string, from *origin) {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("cluster", name))
	for retry := backoff; ctx.Err() == nil; {
		lasted, err := p.run(ctx, aware, name, from)
		if lasted > steadyAfter {
			retry = backoff
		}
		delay := retry.Step()
		switch {
		case ctx.Err() != nil, errors.Is(err, errAwaitingHome):
		case errors.Is(err, errSettingsChanged):
			log.FromContext(ctx).Info("Restarting a cluster, since its settings changed", "delay", delay.String())
		default:
			p.reportError(ctx, from.secret.Load(), err)
		}
		wake.Sleep(ctx, delay)
	}
}

// run engages a cluster once. It returns how long that lasted, and why it ended.
func (p *Provider) run(ctx context.Context, aware multicluster.Aware, name string, from *origin) (time.Duration, error) {
	ctx, disengage := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	from.changed.Lower()
	watching.Go(func() {
		select {
		case <-from.changed:
			disengage(errSettingsChanged)
		case <-ctx.Done():
		}
	})

	cl, secret := &Cluster{Source: name, Namespace: p.opts.Namespace, disengage: disengage}, from.secret.Load()
	err := p.open(ctx, cl, secret)
	if err == nil {
		if secret == nil {
			p.setHomeHub(cl.Settings.Hub)
		}
		// Only now, so that the clusters which it serves keep their hub.
		if cl.Settings.Left {
			cl.Settings.Hub = settings.Hub{}
		}
		err = p.engage(ctx, aware, cl)
	}
	if err != nil {
		disengage(err)
		return 0, context.Cause(ctx)
	}
	engaged := time.Now()
	<-ctx.Done()
	return time.Since(engaged), context.Cause(ctx)
}

// open reads a cluster's settings, and builds its clients.
func (p *Provider) open(ctx context.Context, cl *Cluster, secret *corev1.Secret) error {
	config := p.opts.Home.GetConfig()
	if secret != nil {
		var err error
		if config, err = restConfig(secret.Data["kubeconfig"]); err != nil {
			return fmt.Errorf("the Secret's key kubeconfig: %w", err)
		}
		config.UserAgent = p.opts.Home.GetConfig().UserAgent
		config.Wrap((&watchdog{lost: cl.Restart}).wrap)
		starting.DoubtRefusals(config)
	}

	// Discovery takes no context, so only the client's timeout can bound it.
	bounded := rest.CopyConfig(config)
	bounded.Timeout = probeTimeout
	probe, err := rest.HTTPClientFor(bounded)
	if err != nil {
		return fmt.Errorf("building the cluster's client: %w", err)
	}
	mapper, err := apiutil.NewDynamicRESTMapper(bounded, probe)
	if err != nil {
		return fmt.Errorf("building the cluster's client: %w", err)
	}
	cl.Cluster, err = cluster.New(config, func(o *cluster.Options) {
		o.Scheme, o.Cache = p.opts.Home.GetScheme(), p.opts.Cache()
		guard := &watchguard.Guard{OnRestore: cl.Restart}
		o.Cache.NewInformer = func(api toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			source := &pagedSource{ListerWatcherWithContext: toolscache.ToListerWatcherWithContext(api)}
			return scopedInformer{pagedInformer{guard.NewInformer(source.listWatch(), example, resync, indexers), source}, ctx}
		}
		o.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			return &rememberingMapper{RESTMapper: mapper}, nil
		}
	})
	if err != nil {
		return fmt.Errorf("reaching the cluster, which must have the spoke chart installed: %w", err)
	}

	reading, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	configMap := &corev1.ConfigMap{}
	key := cl.settingsKey()
	if err := cl.GetAPIReader().Get(reading, key, configMap); err != nil {
		return fmt.Errorf("reading the spoke chart's ConfigMap %s: %w", key, err)
	}
	cl.rawSettings = settings.Read(configMap)
	if cl.Settings, err = settings.Parse(cl.rawSettings); err != nil {
		return fmt.Errorf("the ConfigMap %s does not fit this version of the spoke: %w", key, err)
	}
	if secret != nil {
		return p.inherit(cl, secret)
	}
	cl.Settings.NodeAgent.Image = cmp.Or(p.opts.AgentImage, cl.Settings.NodeAgent.Image)
	return nil
}

// inherit fills in what a hosted cluster's own chart leaves open.
func (p *Provider) inherit(cl *Cluster, secret *corev1.Secret) error {
	cl.Token = strings.TrimSpace(string(secret.Data["token"]))
	cl.Settings.ClusterName = cmp.Or(cl.Settings.ClusterName, secret.Name)
	if cl.Settings.Hub.Address != "" {
		return nil
	}
	hub := p.homeHub.Load()
	if hub == nil {
		return errAwaitingHome
	}
	cl.Settings.Hub = *hub
	return nil
}

// engage starts a cluster, which runs until ctx ends or its settings change.
func (p *Provider) engage(ctx context.Context, aware multicluster.Aware, cl *Cluster) error {
	// Add waits under a timeout for these; Engage would wait under a lock.
	for obj := range p.opts.Cache().ByObject {
		if _, err := cl.GetCache().GetInformer(ctx, obj, cache.BlockUntilSynced(false)); err != nil {
			return fmt.Errorf("watching %T: %w", obj, err)
		}
	}
	// A stopped cluster is removed by name some time later, so each
	// engagement needs a name of its own.
	cl.Name = multicluster.ClusterName(fmt.Sprintf("%s#%d", cl.Source, p.engagements.Add(1)))
	if err := p.Add(ctx, cl, aware); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Serving a cluster", "name", cl.Settings.ClusterName)

	return kube.Follow(ctx, cl.GetCache(), &corev1.ConfigMap{}, func(configMap *corev1.ConfigMap, deleted bool) {
		if client.ObjectKeyFromObject(configMap) == cl.settingsKey() && !deleted && settings.Read(configMap) != cl.rawSettings {
			cl.Restart(errSettingsChanged)
		}
	})
}

func (c *Cluster) settingsKey() client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: names.SpokeConfigMap}
}
