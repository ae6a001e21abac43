package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/labelrecord"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

// maxExamples bounds the clusters that a HeldRelabel names.
const maxExamples = 3

// labelState is what the brake knows of a Spoke's labels. The zero value goes by the live ones.
type labelState struct {
	labelrecord.Record

	// uncheckedSince is when the catalog first saw labels that the leader has yet to check,
	// and changedAt is when it last saw them change.
	uncheckedSince, changedAt time.Time
}

func (s labelState) isUnchecked() bool { return !s.uncheckedSince.IsZero() }

// IsEnrolled reports whether a cluster has ever joined under a Spoke's name, and so may hold policies.
func IsEnrolled(spoke *hubv1.Spoke) bool { return spoke.Annotations[hubv1.KeyAnnotation] != "" }

// IsConnected reports whether a Spoke's status says that it has a stream.
func IsConnected(spoke *hubv1.Spoke) bool {
	return meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition)
}

// setLabels reads a Spoke's record. The caller holds mu.
func (c *Catalog) setLabels(spoke *hubv1.Spoke) {
	record, ok := labelrecord.Of(spoke)
	state := labelState{Record: record}
	if !maps.Equal(record.Checked, spoke.Labels) {
		state.changedAt = time.Now()
		state.uncheckedSince = cmp.Or(c.labels[spoke.Name].uncheckedSince, state.changedAt)
	}
	if c.labels[spoke.Name] = state; !ok || (!state.isUnchecked() && len(record.Held)+len(record.Passed) == 0) {
		delete(c.labels, spoke.Name)
	}
}

// viewOf returns a spoke with the labels that a policy goes by. policy may be nil. The
// caller holds mu.
func (c *Catalog) viewOf(policy *Policy, spoke *hubv1.Spoke) *hubv1.Spoke {
	state, ok := c.labels[spoke.Name]
	if !ok {
		return spoke
	}
	if state.isUnchecked() {
		spoke = withLabels(spoke, state.Checked)
	}
	if policy == nil {
		return spoke
	}
	// A policy that was edited to select the new labels goes by those.
	if hold, held := state.Held[policy.id]; held {
		if earlier := withLabels(spoke, hold.From); policy.Selects(earlier) || !policy.Selects(spoke) {
			return earlier
		}
	}
	return spoke
}

// ViewOf returns a spoke with the labels that a policy goes by, which are earlier ones while
// the brake holds a change.
func (c *Catalog) ViewOf(policy *Policy, spoke *hubv1.Spoke) *hubv1.Spoke {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.viewOf(policy, spoke)
}

func withLabels(spoke *hubv1.Spoke, set labels.Set) *hubv1.Spoke {
	view := *spoke
	view.Labels = set
	return &view
}

// UncheckedLabels returns when the first and the last of the changes came that the leader has
// yet to check. Both are zero if there is none.
func (c *Catalog) UncheckedLabels() (first, last time.Time) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, state := range c.labels {
		if state.isUnchecked() && (first.IsZero() || state.uncheckedSince.Before(first)) {
			first = state.uncheckedSince
		}
		if state.changedAt.After(last) {
			last = state.changedAt
		}
	}
	return first, last
}

// HeldRelabel describes the labels that the brake keeps from a policy, or returns nil.
func (c *Catalog) HeldRelabel(policy *Policy) *hubv1.HeldRelabel {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var (
		clusters []string
		latest   int64
	)
	for name, state := range c.labels {
		if hold, held := state.Held[policy.id]; held {
			clusters, latest = append(clusters, name), max(latest, hold.At)
		}
	}
	if len(clusters) == 0 {
		return nil
	}
	slices.Sort(clusters)
	held := &hubv1.HeldRelabel{ID: strconv.FormatInt(latest, 10), Clusters: int32(len(clusters))}
	for _, name := range clusters[:min(len(clusters), maxExamples)] {
		state := c.labels[name]
		held.Examples = append(held.Examples, text.Line(name+" has "+DescribeRelabel(state.Held[policy.id].From, state.Checked), wire.MaxMessageBytes))
	}
	return held
}

// DescribeRelabel says how two sets of labels differ, as in "region=ue (was eu)".
func DescribeRelabel(before, after labels.Set) string {
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(labels.Merge(before, after))) {
		switch {
		case !before.Has(key):
			changes = append(changes, fmt.Sprintf("%s=%s (new)", key, after[key]))
		case !after.Has(key):
			changes = append(changes, fmt.Sprintf("no %s (was %s)", key, before[key]))
		case before[key] != after[key]:
			changes = append(changes, fmt.Sprintf("%s=%s (was %s)", key, after[key], before[key]))
		}
	}
	return strings.Join(changes, ", ")
}
