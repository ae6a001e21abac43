package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/nodestate"
)

// compilation is what a cluster's objects ask of its nodes.
type compilation struct {
	// configs are sorted by kind and name.
	configs []*config

	// references are what the agents' Secret should hold, encrypted under masterKey.
	references referenceData
	masterKey  nodestate.MasterKey
}

// config is one object, compiled. Its shares' entries are complete, and a share
// that keeps has the entry that it keeps.
type config struct {
	Plan

	source     spokev1.Source
	object     spokev1.NodeConfig
	references []spokev1.ReferenceVersion

	// deleted is true if the object is gone, and nodes still wait for their turn to
	// undo it. object then has only its last pace.
	deleted bool

	// unusable is set if the object cannot be given to any node. Each then
	// keeps what it has from it.
	unusable *Fault

	// statusErr is set if this reconcile could not write its status.
	statusErr error
}

func (r *reconciler) compile(ctx context.Context, v *view) (*compilation, error) {
	c := &compilation{}
	for _, capability := range r.capabilities {
		c.configs = append(c.configs, plan(v, capability)...)
		if v.pods.err != nil {
			return nil, fmt.Errorf("planning the objects of kind %s: %w", capability.Kind(), v.pods.err)
		}
	}
	slices.SortFunc(c.configs, compareConfigs)

	collector, err := r.newReferenceCollector(ctx, v, c.configs)
	if err != nil {
		return nil, err
	}
	for _, cfg := range establishedFirst(c.configs, v) {
		fault, err := collector.collect(ctx, cfg)
		if err != nil {
			return nil, err
		}
		cfg.unusable = cmp.Or(cfg.unusable, fault)
		if err := cfg.complete(v); err != nil {
			return nil, err
		}
	}
	c.references, c.masterKey, v.keyErr = collector.collected, collector.masterKey, collector.keyErr
	c.configs = append(c.configs, deletedConfigs(v)...)
	slices.SortFunc(c.configs, compareConfigs)
	return c, nil
}

// establishedFirst puts the configs that some node has before the others, so that a
// new one cannot take their room in the agent's Secret.
func establishedFirst(configs []*config, v *view) []*config {
	established := v.sourcesOnNodes()
	var first, last []*config
	for _, cfg := range configs {
		if established.Has(cfg.source) {
			first = append(first, cfg)
		} else {
			last = append(last, cfg)
		}
	}
	return append(first, last...)
}

// plan asks a capability about all of its objects.
func plan(v *view, capability Capability) []*config {
	var (
		configs    []*config
		agentless  [][]*nodeView
		selections []Selection
	)
	for _, source := range slices.SortedFunc(maps.Keys(v.objects), compareSources) {
		if source.Kind != capability.Kind() {
			continue
		}
		cfg := &config{source: source, object: v.objects[source]}
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(cfg.object.GetNodeConfigSpec().NodeSelector, &metav1.LabelSelector{}))
		if err != nil {
			selector, cfg.unusable = labels.Nothing(), Failed(reasons.InvalidSelector, "spec.nodeSelector: %v", err)
		}
		selection, others := Selection{Object: cfg.object}, []*nodeView(nil)
		for _, n := range v.nodes {
			if selected := selector.Matches(labels.Set(n.Labels)); selected && n.runsAgent() {
				selection.Nodes = append(selection.Nodes, &n.Node)
			} else if selected {
				others = append(others, n)
			}
		}
		configs, agentless, selections = append(configs, cfg), append(agentless, others), append(selections, selection)
	}

	plans := capability.Plan(selections)
	for i, cfg := range configs {
		cfg.Plan = plans[i]
		if cfg.Shares == nil {
			cfg.Shares = map[string]Share{}
		}
		for _, n := range agentless[i] {
			cfg.Shares[n.Name] = Share{Fault: n.noAgent}
		}
	}
	return configs
}

// complete fills in what the capability left to this package.
func (cfg *config) complete(v *view) error {
	done := map[*spokev1.NodeEntry]*spokev1.NodeEntry{}
	for _, n := range v.nodes {
		share, concerned := cfg.Shares[n.Name]
		switch kept := n.entry(cfg.source); {
		case cfg.unusable != nil && (kept != nil || share.Entry != nil):
			share = Share{Keep: true, Entry: kept, Fault: cfg.unusable}
		case !concerned:
			continue
		case share.Keep:
			share.Entry = kept
		case share.Entry != nil:
			if done[share.Entry] == nil {
				entry, err := cfg.completeEntry(*share.Entry)
				if err != nil {
					return err
				}
				done[share.Entry] = entry
			}
			share.Entry = done[share.Entry]
		}
		cfg.Shares[n.Name] = share
	}
	return nil
}

func (cfg *config) completeEntry(entry spokev1.NodeEntry) (*spokev1.NodeEntry, error) {
	entry.Source, entry.Retries = cfg.source, ptr.Deref(cfg.object.GetNodeConfigSpec().Retries, 0)
	entry.ConfirmWithin = cfg.object.GetNodeConfigSpec().ConfirmWithin
	var needed []kinds.Reference
	if references := kinds.Named(cfg.source.Kind).NodeReferences; references != nil {
		needed = references(&entry)
	}
	entry.References = slices.DeleteFunc(slices.Clone(cfg.references), func(have spokev1.ReferenceVersion) bool {
		return !slices.ContainsFunc(needed, func(ref kinds.Reference) bool { return ref.Kind == have.Kind && *ref.Name == have.Name })
	})
	hash, err := names.DigestOfJSON(entry)
	entry.Hash = hash.String()
	useSharedContent(&entry) // Shared content compares by pointer, which is fast.
	return &entry, err
}

// entriesFor returns what one node should have.
func (c *compilation) entriesFor(node string) []spokev1.NodeEntry {
	entries := make([]spokev1.NodeEntry, 0, len(c.configs))
	for _, cfg := range c.configs {
		if entry := cfg.Shares[node].Entry; entry != nil {
			entries = append(entries, *entry)
		}
	}
	return entries
}

func compareConfigs(a, b *config) int { return compareSources(a.source, b.source) }

func compareSources(a, b spokev1.Source) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}
