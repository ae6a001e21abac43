// Package rollout decides how a policy's revisions move through the fleet. The
// leader moves a cursor with Step, and every gateway works out from it what one
// cluster should hold with Serve. Both are pure functions, and neither keeps
// anything about a cluster.
package rollout

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Plan is one policy's rollout at one moment. It is never modified.
type Plan struct {
	// Head is the revision of the policy's spec.
	Head string

	History History

	// Cursor is nil if the leader has recorded none.
	Cursor *hubv1.RolloutStatus

	// current is true if the cursor is about this generation.
	current bool

	// name seeds the order of the clusters.
	name   string
	policy hubv1.Policy
	spec   *hubv1.Rollout
	stages []stage
	layout string
}

type stage struct {
	hubv1.Stage

	selector labels.Selector
}

func (s stage) matches(spoke *hubv1.Spoke) bool { return s.selector.Matches(labels.Set(spoke.Labels)) }

// NewPlan returns the plan of a policy. name must be unique among the policies of all kinds.
func NewPlan(name string, policy hubv1.Policy, head string, history History) (*Plan, error) {
	status := policy.GetPolicyStatus()
	p := &Plan{
		Head: head, History: history, Cursor: status.Rollout, current: status.ObservedGeneration == policy.GetGeneration(),
		name: name, policy: policy, spec: policy.GetPolicySpec().Rollout,
	}
	if p.spec == nil {
		return p, nil
	}
	var layout []hubv1.Stage
	for i, s := range append(slices.Clone(p.spec.Stages), hubv1.Stage{Name: hubv1.LastStage}) {
		selector := labels.Everything()
		if s.ClusterSelector != nil {
			var err error
			if selector, err = metav1.LabelSelectorAsSelector(s.ClusterSelector); err != nil {
				return nil, fmt.Errorf("spec.rollout.stages[%d].clusterSelector: %w", i, err)
			}
		}
		p.stages = append(p.stages, stage{s, selector})
		layout = append(layout, hubv1.Stage{Name: s.Name, ClusterSelector: s.ClusterSelector, Size: s.Size})
	}
	id, err := names.DigestOfJSON(layout)
	if slices.ContainsFunc(layout, func(s hubv1.Stage) bool { return s.Size != nil }) {
		// A new placement restarts the rollout, because a threshold that took one of two clusters
		// would take half of a wider placement.
		placement, _ := names.DigestOfJSON(policy.GetPolicySpec().Placement) // It came from JSON.
		id ^= placement
	}
	p.layout = id.Short()
	return p, err
}

// MovesAhead reports whether new labels let a spoke into a stage that comes before any which
// was sure to take it.
func (p *Plan) MovesAhead(before, after *hubv1.Spoke) bool {
	for _, s := range p.stages {
		if !s.matches(before) && s.matches(after) {
			return true
		} else if s.matches(before) && s.Size == nil {
			return false
		}
	}
	return false
}

// HasStage reports whether the policy has a stage of this name.
func (p *Plan) HasStage(name string) bool {
	return slices.ContainsFunc(p.stages, func(s stage) bool { return s.Name == name })
}

// Staged reports whether the policy has a rollout.
func (p *Plan) Staged() bool { return p.spec != nil }

// rank is a cluster's place in the policy's order. It is positive, and small
// enough for any reader of JSON.
func (p *Plan) rank(spoke *hubv1.Spoke) int64 {
	return int64(names.DigestOf(p.name+"\n"+spoke.Name)>>12) + 1
}

// stageOf returns the index of the begun stage that has the spoke, or -1.
func (p *Plan) stageOf(begun []hubv1.BegunStage, spoke *hubv1.Spoke) int {
	for i, b := range begun[:min(len(begun), len(p.stages))] {
		if s := p.stages[i]; s.matches(spoke) && (s.Size == nil || (!b.JoinedBy.Before(&spoke.CreationTimestamp) && p.rank(spoke) <= b.Threshold)) {
			return i
		}
	}
	return -1
}

// withNextStage returns begun with the next stage added. It fixes that stage's threshold, so that
// clusters which join later do not change its members.
func (p *Plan) withNextStage(begun []hubv1.BegunStage, spokes []*hubv1.Spoke) []hubv1.BegunStage {
	s := p.stages[len(begun)]
	next := hubv1.BegunStage{Name: s.Name}
	if s.Size != nil {
		var (
			matching int
			ranks    []int64
		)
		for _, spoke := range spokes {
			if !s.matches(spoke) {
				continue
			}
			if matching++; p.stageOf(begun, spoke) < 0 {
				ranks = append(ranks, p.rank(spoke))
				if next.JoinedBy == nil || next.JoinedBy.Before(&spoke.CreationTimestamp) {
					next.JoinedBy = spoke.CreationTimestamp.DeepCopy()
				}
			}
		}
		slices.Sort(ranks)
		if size := min(scaled(s.Size, matching, true), len(ranks)); size > 0 {
			next.Threshold = ranks[size-1]
		}
	}
	return append(slices.Clone(begun), next)
}

// Forecast returns the name of each spoke's stage, if a rollout began now.
func (p *Plan) Forecast(spokes []*hubv1.Spoke) map[string]string {
	var begun []hubv1.BegunStage
	for range p.stages {
		begun = p.withNextStage(begun, spokes)
	}
	names := map[string]string{}
	for _, spoke := range spokes {
		if i := p.stageOf(begun, spoke); i >= 0 {
			names[spoke.Name] = begun[i].Name
		}
	}
	return names
}

// Unmatched returns the stages at which a rollout over these spokes would stall.
func (p *Plan) Unmatched(spokes []*hubv1.Spoke) []string {
	var names []string
	for _, s := range p.stages {
		if s.isUnmatched(spokes) {
			names = append(names, s.Name)
		}
	}
	return names
}

// RequiredSelectors returns those of the stages at which a rollout stalls if they match no cluster.
func (p *Plan) RequiredSelectors() (selectors []labels.Selector) {
	for _, s := range p.stages {
		if s.isUnmatched(nil) {
			selectors = append(selectors, s.selector)
		}
	}
	return selectors
}

// isUnmatched reports whether a stage needs a cluster, and its selector matches none.
func (s stage) isUnmatched(spokes []*hubv1.Spoke) bool {
	return s.ClusterSelector != nil && !s.Optional && !slices.ContainsFunc(spokes, s.matches)
}

// StagesSecrets reports whether new content of a Secret or ConfigMap is a new revision.
func StagesSecrets(policy hubv1.Policy) bool {
	spec := policy.GetPolicySpec().Rollout
	return spec != nil && spec.Secrets != hubv1.SecretsImmediate
}

// scaled resolves a number or a percentage of total. It returns 0 for nil, and for values that the
// schema refuses.
func scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	return n
}
