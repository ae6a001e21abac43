// Package fleet is the one model of a hub's fleet that the commands and the dashboard
// show. It arranges the hub's objects as the hub does, and evaluates them with the
// hub's own code in internal/fleet.
package fleet

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Model is a hub's objects at one moment. A command gets one from Read. The dashboard
// makes one with New, and calls Update after each change.
type Model struct {
	// Hub says whether a replica of the hub runs, and so whether statuses are current.
	Hub liveness.Status

	// Catalog decides what each cluster should have.
	Catalog *placement.Catalog

	// Policies and Contracts are in the order in which they were given.
	Policies  []hubv1.Policy
	Contracts []*hubv1.Contract

	// Held are the Tombstones of a mass deletion. Only Read sets them.
	Held []hubv1.Tombstone

	// Missing has the kinds that the user may not read. Places infers the states that
	// depend on them.
	Missing sets.Set[string]

	// Tenant is the namespace whose view this is, for a user who may not list Spokes. Brake is then set too.
	Tenant string
	Brake  *rollout.Brake

	// Warnings tell the user what Read and ReadInputs could not read.
	Warnings []string

	// unlisted says why Read has no policies of a kind, by the kind's name.
	unlisted map[string]string

	// lacksRevisions is true if ReadInputs may not list them.
	lacksRevisions bool

	reports map[string]spokeReport

	// inputs are the objects in the Catalog, and versions their resource versions.
	inputs   []client.Object
	versions map[types.UID]string
}

// spokeReport unpacks a SpokeReport once, and only if somebody asks for its entries.
type spokeReport struct {
	object *hubv1.SpokeReport
	unpack func() (*report.Unpacked, error)
}

func newSpokeReport(obj *hubv1.SpokeReport) spokeReport {
	return spokeReport{obj, sync.OnceValues(func() (*report.Unpacked, error) {
		unpacked, err := report.Unpack(obj)
		return &unpacked, err
	})}
}

// New returns the model of a hub whose chart is in this namespace.
func New(namespace string, objects ...client.Object) *Model {
	return (&Model{Catalog: placement.NewCatalog(namespace)}).Update(objects)
}

// Update returns a model of these objects, and of no others. It reuses the templates
// that m has rendered and the reports that it has unpacked, so it may change m's Catalog.
func (m *Model) Update(objects []client.Object) *Model {
	next := &Model{Catalog: m.Catalog, reports: map[string]spokeReport{}, versions: map[types.UID]string{}}
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *hubv1.SpokeReport:
			if next.reports[obj.Name] = m.reports[obj.Name]; m.reports[obj.Name].object != obj {
				next.reports[obj.Name] = newSpokeReport(obj)
			}
			continue
		case *hubv1.Contract:
			next.Contracts = append(next.Contracts, obj)
		case hubv1.Policy:
			next.Policies = append(next.Policies, obj)
		}
		next.inputs, next.versions[obj.GetUID()] = append(next.inputs, obj), obj.GetResourceVersion()
	}

	// Deletions are rare, so the Catalog is simply filled again after one.
	known := m.versions
	for uid := range known {
		if _, stays := next.versions[uid]; !stays {
			next.Catalog, known = placement.NewCatalog(m.Catalog.Namespace()), nil
			break
		}
	}
	for _, obj := range next.inputs {
		if version, has := known[obj.GetUID()]; !has || version != obj.GetResourceVersion() {
			next.Catalog.Add(obj)
		}
	}
	return next
}

// CatalogWith returns the catalog that the hub would have if these objects were applied.
func (m *Model) CatalogWith(proposed []client.Object) *placement.Catalog {
	return New(m.Catalog.Namespace(), slices.Concat(m.inputs, proposed)...).Catalog
}

// SharedSecretsWith returns the Secrets that would be shared if these objects were applied.
// They have no content.
func (m *Model) SharedSecretsWith(proposed []client.Object) *render.Shared {
	shared := &render.Shared{}
	for _, obj := range slices.Concat(m.inputs, proposed) {
		if _, isSecret := obj.(*corev1.Secret); !isSecret {
			continue
		}
		var attachment *linkv1.Attachment
		if placement.Shared.Matches(labels.Set(obj.GetLabels())) {
			attachment = &linkv1.Attachment{}
		}
		shared.Set(render.SharedKey{Kind: spokev1.SecretReference, Namespace: obj.GetNamespace(), Name: obj.GetName()}, attachment)
	}
	return shared
}

// SortedPolicies returns the Catalog's policies by kind, namespace and name.
func (m *Model) SortedPolicies() (policies []*placement.Policy) {
	for _, key := range slices.SortedFunc(slices.Values(m.Catalog.Keys()), kinds.Key.Compare) {
		policies = append(policies, m.Catalog.Policy(key))
	}
	return policies
}

// Report returns a cluster's SpokeReport, or an empty one if it has none.
func (m *Model) Report(cluster string) *hubv1.SpokeReport {
	if found, ok := m.reports[cluster]; ok {
		return found.object
	}
	return &hubv1.SpokeReport{}
}

// Unpacked returns what a cluster last reported. Like the hub, it takes a report that cannot be
// unpacked for an empty one.
func (m *Model) Unpacked(cluster string) *report.Unpacked {
	found, ok := m.reports[cluster]
	if !ok {
		return &report.Unpacked{}
	}
	unpacked, _ := found.unpack()
	return unpacked
}

// CheckReport returns an error if a cluster's report cannot be unpacked.
func (m *Model) CheckReport(cluster string) (err error) {
	if found, ok := m.reports[cluster]; ok {
		_, err = found.unpack()
	}
	return err
}

// Entry returns what a cluster last reported of one object.
func (m *Model) Entry(cluster string, key kinds.Key) report.Entry {
	return m.Unpacked(cluster).Entries.Get(key.ID())
}

// Observed returns a cluster's Entry in the form that the Catalog takes.
func (m *Model) Observed(cluster string, key kinds.Key) rollout.Observed {
	return m.Unpacked(cluster).Observed(key.ID())
}

// Leftovers returns the objects that a cluster still has although no policy asks for
// them. No policy's status shows these problems.
func (m *Model) Leftovers(cluster string) (leftovers []hubv1.ObjectProblem) {
	for _, problem := range m.Report(cluster).Problems {
		problem.Causes = slices.DeleteFunc(slices.Clone(problem.Causes), func(c hubv1.Cause) bool { return !IsLeftover(c) })
		if len(problem.Causes) > 0 {
			leftovers = append(leftovers, problem)
		}
	}
	return leftovers
}

// IsLeftover reports whether a cause is one of those that Leftovers returns.
func IsLeftover(c hubv1.Cause) bool {
	return c.Reason == reasons.Orphaned || c.Reason == reasons.WithdrawalBlocked
}

// Offers returns the capacity that the clusters offer. It is never nil.
func (m *Model) Offers() []hubv1.ReportedOffer {
	offers := []hubv1.ReportedOffer{}
	for _, spoke := range m.Catalog.Spokes() {
		offers = append(offers, m.Report(spoke.Name).Offers...)
	}
	return offers
}

// PolicyName names a key's policy as kubectl does.
func PolicyName(key kinds.Key) string {
	key.Kind = strings.ToLower(kinds.Named(key.Kind).PolicyName)
	return key.String()
}

// ObjectName names a key's object on a spoke as kubectl does.
func ObjectName(key kinds.Key) string { return strings.ToLower(key.String()) }

// Condition returns the named condition, or an Unknown one unless it is about this generation.
func Condition(conditions []metav1.Condition, name string, generation int64) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, name); c != nil && c.ObservedGeneration == generation {
		return *c
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: reasons.NotObservedYet}
}
