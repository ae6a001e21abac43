package dashboard

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// mirror follows the hub, and makes a snapshot when one is asked for. With no
// page open, it computes nothing.
type mirror struct {
	hub     fleet.Hub
	name    string
	shell   shellView
	sources []*source
	monitor *monitor
	costs   *costCounter

	// isTenant is true if the sources are those of the user's namespace.
	isTenant bool

	// outdate marks the last snapshot as outdated.
	outdate atomic.Pointer[context.CancelFunc]

	mu         sync.Mutex
	model      *fleet.Model
	last       *snapshot
	staleSince time.Time
}

func newMirror(hub fleet.Hub, config Kubeconfig, isTenant bool) *mirror {
	m := &mirror{hub: hub, name: config.Context, shell: viewShell(config, hub, isTenant), isTenant: isTenant, model: fleet.New(hub.Namespace)}
	m.monitor, m.costs = &monitor{changed: m.changed}, newCostCounter(m.changed)
	if isTenant {
		m.name += ", namespace " + hub.Own
		for _, kind := range fleet.TenantKinds() {
			m.sources = append(m.sources, newSource(hubv1.GroupVersion.WithKind(kind), m.changed, client.InNamespace(hub.Own)))
		}
		return m
	}
	// The hash of a cluster's object covers the shared Secrets and ConfigMaps, so their
	// content is needed too.
	shared := client.MatchingLabelsSelector{Selector: placement.Cached}
	m.sources = []*source{
		newSource(hubv1.GroupVersion.WithKind(fleet.SpokeKind), m.changed),
		newSource(hubv1.GroupVersion.WithKind(fleet.ReportKind), m.changed),
		newSource(hubv1.GroupVersion.WithKind(fleet.ContractKind), m.changed),
		newSource(hubv1.GroupVersion.WithKind(fleet.WindowKind), m.changed),
		newSource(hubv1.GroupVersion.WithKind(fleet.GrantKind), m.changed),
		newSource(appsv1.SchemeGroupVersion.WithKind(fleet.RevisionKind), m.changed,
			client.InNamespace(hub.Namespace), client.MatchingLabelsSelector{Selector: revision.Selector()}),
		newSource(corev1.SchemeGroupVersion.WithKind(fleet.SecretKind), m.changed, shared),
		newSource(corev1.SchemeGroupVersion.WithKind(fleet.ConfigMapKind), m.changed, shared),
		newSource(corev1.SchemeGroupVersion.WithKind(fleet.SecretKind), m.changed,
			client.InNamespace(hub.Namespace), client.MatchingFields{metav1.ObjectNameField: names.DigestKeySecret}),
	}
	for _, kind := range kinds.All {
		m.sources = append(m.sources, newSource(hubv1.GroupVersion.WithKind(kind.PolicyName), m.changed))
	}
	return m
}

func (m *mirror) start(ctx context.Context) {
	for _, s := range m.sources {
		go s.run(ctx, m.hub)
	}
	go m.monitor.run(ctx, m.hub.Liveness)
	go m.costs.run(ctx, m.hub)
}

func (m *mirror) changed() {
	if outdate := m.outdate.Load(); outdate != nil {
		(*outdate)()
	}
}

// current returns a snapshot that has every change so far.
func (m *mirror) current() *snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil && m.last.fresh.Err() == nil {
		return m.last
	}
	fresh, outdate := context.WithCancel(context.Background())
	m.outdate.Store(&outdate)

	last := m.monitor.state()
	objects, health := m.read(last)
	if err := m.update(objects, health); err != nil {
		health.Error, health.StaleSince = err.Error(), time.Now()
	}
	m.model.Hub, m.model.Missing = last.hub, sets.New(health.Missing...)
	m.last = newSnapshot(fresh, m.model, health, m.costs.current())
	if !m.last.expires.IsZero() {
		timer := time.AfterFunc(time.Until(m.last.expires), outdate)
		context.AfterFunc(fresh, func() { timer.Stop() })
	}
	return m.last
}

// update leaves the model as it is if it fails.
func (m *mirror) update(objects []client.Object, health healthView) error {
	if !m.isTenant {
		if slices.Contains(health.Missing, fleet.GrantKind) {
			objects = append(objects, fleet.AssumedGrant(objects))
		}
		m.model = m.model.Update(objects)
		return nil
	}
	model, err := fleet.OfTenant(m.hub, objects)
	if err == nil {
		m.model = model
	}
	return err
}

func (m *mirror) read(last checkResult) ([]client.Object, healthView) {
	var objects []client.Object
	health, failure := healthView{Hub: m.name, Shell: m.shell, Loading: last.err == nil && last.answeredAt.IsZero()}, last.err
	if hub := last.hub; hub.Stopped() {
		health.NoReplica = &noReplicaView{Namespace: hub.Namespace, Fix: hub.Fix}
	}
	for _, kind := range kinds.All {
		if kind.Namespaced || !m.isTenant {
			health.PolicyKinds = append(health.PolicyKinds, kind.PolicyName)
		}
	}
	for _, s := range m.sources {
		listed, err := s.state()
		if fleet.IsUnavailable(err) {
			if !slices.Contains(health.Missing, s.kind.Kind) {
				health.Missing = append(health.Missing, s.kind.Kind)
			}
			continue
		}
		health.Loading, failure = health.Loading || !listed, cmp.Or(failure, err)
		for _, obj := range s.store.List() {
			objects = append(objects, obj.(client.Object))
		}
	}
	if failure == nil {
		m.staleSince = time.Time{}
	} else {
		m.staleSince = cmp.Or(m.staleSince, last.answeredAt, time.Now())
		health.Error, health.StaleSince = failure.Error(), m.staleSince
	}
	if health.Loading {
		objects = nil // Half of the kinds would give wrong answers.
	}
	return objects, health
}
