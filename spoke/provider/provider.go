// Package provider is the multicluster-runtime provider of a spoke process. It
// engages the cluster that the process runs in, and every cluster whose
// kubeconfig lies in a labelled Secret there. Each has a goroutine of its own,
// and is engaged only once its cache is full, so one that hangs delays no
// other.
package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/failures"
)

// maxClusters bounds the clusters of one process, its own included.
const maxClusters = 128

// syncTimeout is how long a cluster's cache may take to fill.
const syncTimeout = 2 * time.Minute

// HomeSource is the Source of the cluster that the process runs in.
const HomeSource = "home"

// Cluster is an engaged cluster. When its settings change it is disengaged,
// and a new Cluster takes its place.
type Cluster struct {
	cluster.Cluster

	// Name is unique to this engagement of the cluster.
	Name multicluster.ClusterName

	// Source is "home", or "secret/" and the name of the kubeconfig Secret.
	Source string

	// Namespace is where the spoke chart is installed.
	Namespace string

	Settings settings.Settings

	// Token is the join token from the cluster's kubeconfig Secret, if any.
	Token string

	// Failures are those that the hub cannot learn from an object's status.
	Failures failures.Board

	rawSettings string
	disengage   context.CancelCauseFunc
}

// IsHome reports whether this is the cluster that the process runs in.
func (c *Cluster) IsHome() bool { return c.Source == HomeSource }

// Restart disengages the cluster because of err, and engages it anew.
func (c *Cluster) Restart(err error) { c.disengage(err) }

// Options are what a Provider is made of.
type Options struct {
	// Home is the process's own cluster, with SecretCache for its Secrets.
	Home cluster.Cluster

	// Namespace is where the spoke chart is installed, on every cluster.
	Namespace string

	// AgentImage overrides the home cluster's setting. An upgrade changes that while the old
	// spoke still runs, and the agents must not be replaced for a spoke that never starts.
	AgentImage string

	// Cache returns the cache options for one cluster. ByObject must have an
	// item for every kind that is read from the cache.
	Cache func() cache.Options
}

// SecretCache is how the home cache must restrict Secrets.
func SecretCache(namespace string) cache.ByObject {
	return cache.ByObject{
		Label:      labels.Set{spokev1.ClusterLabel: "true"}.AsSelector(),
		Namespaces: map[string]cache.Config{namespace: {}},
	}
}

// Provider implements multicluster.ProviderRunnable.
type Provider struct {
	engaged

	opts        Options
	engagements atomic.Int64

	// homeHub is the hub of hosted clusters that name none.
	homeHub atomic.Pointer[settings.Hub]

	mu     sync.Mutex
	hosted map[string]*origin
}

// origin is where a cluster comes from: the process's own, or a Secret.
type origin struct {
	// secret stays nil for the home cluster.
	secret atomic.Pointer[corev1.Secret]

	// changed is raised when the cluster must be engaged anew.
	changed wake.Signal

	stop context.CancelFunc
}

// New returns a provider, which a multicluster manager starts.
func New(opts Options) *Provider {
	return &Provider{opts: opts, hosted: map[string]*origin{}}
}

// Start serves clusters until ctx ends.
func (p *Provider) Start(ctx context.Context, aware multicluster.Aware) error {
	go p.serve(ctx, aware, HomeSource, &origin{changed: wake.New()})
	err := kube.Follow(ctx, p.opts.Home.GetCache(), &corev1.Secret{}, func(secret *corev1.Secret, deleted bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch known := p.hosted[secret.Name]; {
		case known == nil && !deleted:
			p.host(ctx, aware, secret)
		case known == nil:
		case deleted:
			known.stop()
			delete(p.hosted, secret.Name)
		case !maps.EqualFunc(known.secret.Swap(secret).Data, secret.Data, slices.Equal):
			known.changed.Raise()
		}
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// host starts serving a Secret's cluster. The caller holds mu.
func (p *Provider) host(ctx context.Context, aware multicluster.Aware, secret *corev1.Secret) {
	if len(p.hosted)+1 >= maxClusters {
		p.reportError(ctx, secret, fmt.Errorf("one process serves at most %d clusters", maxClusters))
		return
	}
	ctx, stop := context.WithCancel(ctx)
	from := &origin{changed: wake.New(), stop: stop}
	from.secret.Store(secret)
	p.hosted[secret.Name] = from
	go p.serve(ctx, aware, "secret/"+secret.Name, from)
}

// setHomeHub notes the home cluster's hub, and has hosted clusters follow it.
func (p *Provider) setHomeHub(hub settings.Hub) {
	if old := p.homeHub.Swap(&hub); old != nil && *old == hub {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, from := range p.hosted {
		from.changed.Raise()
	}
}

// reportError says why a cluster is not served. secret is nil for the home one.
func (p *Provider) reportError(ctx context.Context, secret *corev1.Secret, err error) {
	log.FromContext(ctx).Error(err, "Cannot serve a cluster")
	if secret != nil {
		p.opts.Home.GetEventRecorder(names.Spoke).Eventf(secret, nil, corev1.EventTypeWarning, reasons.ClusterNotServed, "Engage", "%v", err)
	}
}
