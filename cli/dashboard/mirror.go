package dashboard

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// The kinds that are mirrored, besides the policies.
const (
	spokeKind     = "Spoke"
	reportKind    = "SpokeReport"
	contractKind  = "Contract"
	revisionKind  = "ControllerRevision"
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
)

// mirror follows the hub, and makes a snapshot when one is asked for. With no
// page open, it computes nothing.
type mirror struct {
	opts    Options
	sources []*source
	pulse   *pulse

	// changes guards outdate, which ends the last snapshot's life.
	changes sync.Mutex
	outdate func()

	mu         sync.Mutex
	fleet      *fleet
	last       *snapshot
	staleSince time.Time
}

func newMirror(opts Options) *mirror {
	m := &mirror{opts: opts, fleet: newFleet(opts.Namespace), outdate: func() {}}
	m.pulse = &pulse{changed: m.changed}
	// What a cluster should hold is known by a hash, which covers shared content.
	shared := client.MatchingLabelsSelector{Selector: placement.Shared}
	m.sources = []*source{
		newSource(hubv1.GroupVersion.WithKind(spokeKind), m.changed),
		newSource(hubv1.GroupVersion.WithKind(reportKind), m.changed),
		newSource(hubv1.GroupVersion.WithKind(contractKind), m.changed),
		newSource(appsv1.SchemeGroupVersion.WithKind(revisionKind), m.changed,
			client.InNamespace(opts.Namespace), client.MatchingLabelsSelector{Selector: revision.Selector()}),
		newSource(corev1.SchemeGroupVersion.WithKind(secretKind), m.changed, shared),
		newSource(corev1.SchemeGroupVersion.WithKind(configMapKind), m.changed, shared),
		newSource(corev1.SchemeGroupVersion.WithKind(secretKind), m.changed,
			client.InNamespace(opts.Namespace), client.MatchingFields{metav1.ObjectNameField: names.DigestKeySecret}),
	}
	for _, kind := range kinds.All {
		m.sources = append(m.sources, newSource(hubv1.GroupVersion.WithKind(kind.PolicyName), m.changed))
	}
	return m
}

func (m *mirror) start(ctx context.Context) {
	for _, s := range m.sources {
		go s.run(ctx, m.opts.Hub)
	}
	go m.pulse.run(ctx, m.opts.Liveness)
}

func (m *mirror) changed() {
	m.changes.Lock()
	defer m.changes.Unlock()
	m.outdate()
}

// current returns a snapshot that has every change so far.
func (m *mirror) current() *snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil && !m.last.isOutdated() {
		return m.last
	}
	outdated := make(chan struct{})
	m.changes.Lock()
	m.outdate = sync.OnceFunc(func() { close(outdated) })
	m.changes.Unlock()

	objects, health := m.read()
	m.fleet.update(objects, sets.New(health.Missing...))
	m.last = newSnapshot(m.fleet, health, outdated)
	return m.last
}

func (m *mirror) read() ([]client.Object, healthView) {
	var objects []client.Object
	beat := m.pulse.state()
	health, failure := healthView{Hub: m.opts.Name, Loading: beat.err == nil && beat.answeredAt.IsZero()}, beat.err
	if hub := beat.hub; hub.Stopped() {
		health.NoReplica = &noReplicaView{Namespace: hub.Namespace, Fix: hub.Fix}
	}
	for _, s := range m.sources {
		listed, err := s.state()
		if denied(err) {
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
		m.staleSince = cmp.Or(m.staleSince, beat.answeredAt, time.Now())
		health.Error, health.StaleSince = failure.Error(), m.staleSince
	}
	if health.Loading {
		objects = nil // Half of the kinds would give wrong answers.
	}
	return objects, health
}
