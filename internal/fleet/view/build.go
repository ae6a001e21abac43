package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/labelrecord"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Builder makes views. Each object in one is built field by field, so that a field which the API
// gains stays hidden until somebody adds it here. Equal inputs give equal items.
type Builder struct {
	Catalog *placement.Catalog
	Reports func(cluster string) *report.Unpacked
	Brake   rollout.Brake
}

// History returns the revisions of a policy, or nothing if there is no such policy.
func (b Builder) History(key kinds.Key) (items []Item) {
	policy := b.Catalog.Policy(key)
	if policy == nil {
		return nil
	}
	for _, stored := range slices.SortedFunc(slices.Values(policy.Revisions), func(a, b revision.Stored) int { return cmp.Compare(a.Number, b.Number) }) {
		obj := stored.Object
		items = append(items, Item{Revision: &appsv1.ControllerRevision{ObjectMeta: metaOf(obj, obj.Labels, obj.Annotations), Data: obj.Data, Revision: obj.Revision}})
	}
	return items
}

// Fleet returns the rest of a namespace's view, or nothing if it has no grant, policy or held deletion.
func (b Builder) Fleet(namespace string) ([]Item, error) {
	t := b.tenant(namespace)
	if len(t.grants.IDs) == 0 && !t.hasPolicy && !slices.ContainsFunc(t.tombstones, tombstone.IsHeld) {
		return nil, nil
	}
	items, grants := []Item{{Brake: &b.Brake}}, b.Catalog.ClusterGrants()
	for _, name := range slices.Sorted(maps.Keys(t.grants.IDs)) {
		if grant := grants[name]; grant != nil {
			spec := hubv1.ClusterGrantSpec{Namespaces: []string{namespace}, ClusterSelector: grant.Spec.ClusterSelector}
			items = append(items, Item{Grant: &hubv1.ClusterGrant{ObjectMeta: metaOf(grant, nil, nil), Spec: spec}})
		}
	}
	for _, contract := range t.contracts {
		items = append(items, Item{Contract: t.contractFor(contract)})
	}
	for _, shared := range b.Catalog.SharedIn(namespace) {
		items = append(items, Item{Shared: &shared})
	}

	var spokes []*hubv1.Spoke
	for _, spoke := range b.Catalog.Spokes() {
		cluster, err := t.cluster(spoke)
		if err != nil {
			return nil, err
		} else if cluster != nil {
			items, spokes = append(items, Item{Cluster: cluster}), append(spokes, spoke)
		}
	}
	for _, obj := range t.tombstones {
		// The others are kept for months, and say nothing of any cluster.
		if tombstone.IsHeld(obj) || t.present.Has(kinds.Key(obj.Spec.ObjectReference)) {
			items = append(items, Item{Tombstone: &hubv1.Tombstone{ObjectMeta: metaOf(obj, obj.Labels, obj.Annotations), Spec: obj.Spec}})
		}
	}
	for _, window := range b.Catalog.WindowsOf(spokes) {
		items = append(items, Item{Window: &hubv1.MaintenanceWindow{ObjectMeta: metaOf(window, nil, nil), Spec: window.Spec}})
	}
	return items, nil
}

func metaOf(obj metav1.Object, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: obj.GetName(), Generation: obj.GetGeneration(), CreationTimestamp: obj.GetCreationTimestamp(), Labels: labels, Annotations: annotations,
	}
}

// contractFor leaves out the price and the credentials, and the buyer unless one of the
// tenant's policies names it.
func (t *tenant) contractFor(contract *hubv1.Contract) *hubv1.Contract {
	out := &hubv1.Contract{ObjectMeta: metaOf(contract, nil, nil)}
	out.Spec.Provider, out.Spec.Resources, out.Spec.PurchasedAt = contract.Spec.Provider, contract.Spec.Resources, contract.Spec.PurchasedAt
	out.Spec.FunctionNamespaces, out.Status.Phase, out.Status.ExpiresAt = []string{t.namespace}, contract.Status.Phase, contract.Status.ExpiresAt
	out.Status.Resources = contract.Status.Resources
	if solver := contract.SolverName(); t.namedContracts.Has(solver) {
		out.Spec.Buyer, out.Spec.Reservation, out.Spec.Solver, out.Spec.Replaced = contract.Spec.Buyer, contract.Spec.Reservation, contract.Spec.Solver, contract.Spec.Replaced
	}
	return out
}

// tenant has what belongs to one namespace.
type tenant struct {
	Builder

	namespace  string
	grants     placement.Grants
	contracts  []*hubv1.Contract
	tombstones []*hubv1.Tombstone

	// keys are those of its policies and its Tombstones, by their ID.
	keys      map[names.Digest]kinds.Key
	hasPolicy bool

	// namedContracts has the items of their placement.contracts.
	namedContracts sets.Set[string]

	// present has those that a cluster was found to have.
	present sets.Set[kinds.Key]
}

func (b Builder) tenant(namespace string) *tenant {
	t := &tenant{
		Builder: b, namespace: namespace, grants: b.Catalog.GrantsOf(namespace), contracts: b.Catalog.ContractsOf(namespace),
		keys: map[names.Digest]kinds.Key{}, present: sets.New[kinds.Key](), namedContracts: sets.New[string](),
	}
	for _, key := range b.Catalog.Keys() {
		if key.Namespace == namespace {
			t.keys[key.ID()], t.hasPolicy = key, true
			if policy := b.Catalog.Policy(key); policy != nil {
				t.namedContracts.Insert(policy.Object.GetPolicySpec().Placement.Contracts...)
			}
		}
	}
	for _, obj := range b.Catalog.Tombstones() {
		if key := kinds.Key(obj.Spec.ObjectReference); key.Namespace == namespace {
			t.keys[key.ID()], t.tombstones = key, append(t.tombstones, obj)
		}
	}
	slices.SortFunc(t.tombstones, func(a, b *hubv1.Tombstone) int { return strings.Compare(a.Name, b.Name) })
	return t
}

// cluster returns nil for a cluster that is not granted, provides no contract that is open to the
// namespace, and has none of its objects.
func (t *tenant) cluster(spoke *hubv1.Spoke) (*Cluster, error) {
	reported := t.Reports(spoke.Name)
	provides := slices.ContainsFunc(t.contracts, func(c *hubv1.Contract) bool { return c.Spec.Provider == spoke.Name })
	held, granted := t.heldOn(spoke.Name, reported), t.grants.Give(spoke)
	if !granted && !provides && len(held) == 0 {
		return nil, nil
	}
	c := &Cluster{Spoke: t.spoke(spoke), Current: map[names.Digest]string{}}
	if reported.Object == nil {
		return c, nil
	}
	c.Report = &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: spoke.Name}, Stream: hubv1.Stream{ClosedAt: reported.Object.Stream.ClosedAt}}
	if granted {
		c.Spoke.Status.Capacity, c.Report.Capacity = spoke.Status.Capacity, reported.Object.Capacity
	}

	var contents map[kinds.Key]*linkv1.Contents
	if len(held) > 0 {
		contents, _ = report.Contents(reported.Object) // What cannot be unpacked is not listed.
	}
	statuses := make([]*linkv1.ObjectStatus, 0, len(held))
	for id, key := range held {
		statuses = append(statuses, statusOf(key, reported.Entries.Get(id), contents[key]))
		if policy := t.Catalog.Owner(key, spoke.Name); policy != nil {
			c.Current[id] = policy.CurrentRevision(t.Catalog.ViewOf(policy, spoke), reported.Observed(id))
		}
	}
	err := report.Fill(c.Report, statuses)
	if c.Report.FullNamespaces = nil; reported.IsFull(t.namespace) {
		c.Report.FullNamespaces = []string{t.namespace}
	}
	return c, err
}

// heldOn returns the keys of the namespace's objects on a cluster, by their ID.
func (t *tenant) heldOn(cluster string, reported *report.Unpacked) map[names.Digest]kinds.Key {
	if reported.Entries.Len() == 0 {
		return nil
	}
	held := map[names.Digest]kinds.Key{}
	add := func(id names.Digest, key kinds.Key) {
		if reported.Observed(id).Exists {
			held[id] = key
			t.present.Insert(key)
		}
	}
	for id, key := range t.keys {
		add(id, key)
		for _, contract := range t.contracts {
			if contract.Spec.Provider != cluster {
				continue
			}
			// Another namespace's policy may have the name there.
			if bought := key.Bought(contract.Name); t.owns(t.Catalog.Owner(bought, cluster)) {
				add(bought.ID(), bought)
			}
		}
	}
	// Orphans have no policy, but the report names them.
	for _, problem := range reported.Object.Problems {
		if key := kinds.Key(problem.ObjectReference); key.Namespace == t.namespace {
			if owner := t.Catalog.Owner(key, cluster); owner == nil || t.owns(owner) {
				add(key.ID(), key)
			}
		}
	}
	return held
}

func (t *tenant) owns(policy *placement.Policy) bool {
	return policy != nil && policy.Key.Namespace == t.namespace
}

func (t *tenant) spoke(spoke *hubv1.Spoke) *hubv1.Spoke {
	out := &hubv1.Spoke{ObjectMeta: metaOf(spoke, spoke.Labels, map[string]string{}), Spec: spoke.Spec, Status: hubv1.SpokeStatus{
		ObservedGeneration: spoke.Status.ObservedGeneration, Versions: spoke.Status.Versions, LastSeenAt: spoke.Status.LastSeenAt, Conditions: spoke.Status.Conditions,
	}}
	if placement.IsEnrolled(spoke) {
		out.Annotations[hubv1.KeyAnnotation], out.Annotations[hubv1.JoinedAtAnnotation] = "hidden", spoke.Annotations[hubv1.JoinedAtAnnotation]
	}
	if record, ok := labelrecord.Of(spoke); ok {
		maps.DeleteFunc(record.Held, func(id names.Digest, _ labelrecord.Change) bool { return t.keys[id].Name == "" })
		labelrecord.Record{Checked: record.Checked, Held: record.Held}.Set(out)
	}
	return out
}

// statusOf turns an entry back into what the spoke reported.
func statusOf(key kinds.Key, entry report.Entry, contents *linkv1.Contents) *linkv1.ObjectStatus {
	status := &linkv1.ObjectStatus{
		Key: wire.Key(key), Hash: entry.GetHash(), State: entry.GetState(), Contents: contents,
		Nodes: entry.GetNodes(), Replicas: entry.GetReplicas(), Savings: entry.GetSavings(), ProgressingNodes: entry.GetProgressingNodes(),
	}
	for _, cause := range entry.Causes {
		if cause.Reason == reasons.Orphaned {
			status.Orphaned = true
		} else {
			status.Causes = append(status.Causes, wire.Cause(cause.Node, cause.Reason, cause.Message))
		}
	}
	return status
}
