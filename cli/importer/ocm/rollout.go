package ocm

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const maxStages = 20

var strategyKeys = map[string]string{"All": "all", "Progressive": "progressive", "ProgressivePerGroup": "progressivePerGroup"}

// rolloutOf returns nil for a strategy that changes all clusters at once.
func rolloutOf(strategy manifest.Field, p *placement) *hubv1.Rollout {
	key, known := strategyKeys[cmp.Or(manifest.Take[string](strategy.At("type")), "All")]
	if !known {
		strategy.At("type").Refuse("must be All, Progressive or ProgressivePerGroup")
	}
	for _, other := range []string{"all", "progressive", "progressivePerGroup"} {
		if other != key || key == "all" {
			strategy.At(other).Dismiss("it paces nothing with this type")
		}
	}
	if !known || key == "all" {
		return nil
	}
	config := strategy.At(key)
	rollout := &hubv1.Rollout{OnFailure: hubv1.FailureHalt, MaxFailed: takeSize(config.At("maxFailures"))}
	if rollout.MaxFailed != nil {
		config.At("maxFailures").Note("counts among all clusters that the rollout has reached, also those of the mandatory groups")
	}
	if deadline := config.At("progressDeadline"); !deadline.Set() || manifest.Peek[string](deadline) == "None" {
		deadline.Note("a stage waits 10 minutes for a cluster, and not forever; set rollout.timeout for longer")
		deadline.Strip()
	} else {
		rollout.Timeout = manifest.Take[*metav1.Duration](deadline)
	}

	groups, size := mandatoryGroups(config.At("mandatoryDecisionGroups"), p), p.groupSize
	if key == "progressive" {
		size = cmp.Or(takeSize(config.At("maxConcurrency")), size)
	} else {
		groups = append(groups, slices.DeleteFunc(slices.Clone(p.groups), func(g group) bool { return slices.Contains(groups, g) })...)
	}
	for i, g := range groups {
		if len(validation.IsDNS1123Label(g.name)) > 0 || g.name == hubv1.LastStage {
			g.name = fmt.Sprintf("group-%d", i+1)
		}
		rollout.Stages = append(rollout.Stages, hubv1.Stage{Name: g.name, ClusterSelector: g.selector})
	}
	rollout.Stages = append(rollout.Stages, batches(strategy, size, maxStages-len(groups))...)
	if soak := manifest.Take[metav1.Duration](config.At("minSuccessTime")); soak.Duration > 0 {
		for i := range rollout.Stages {
			rollout.Stages[i].Soak = &soak
		}
	}
	return rollout
}

func mandatoryGroups(list manifest.Field, p *placement) (groups []group) {
	for _, item := range list.Items() {
		name, i := manifest.Take[string](item.At("groupName")), manifest.Take[int](item.At("groupIndex"))
		if name != "" {
			i = slices.IndexFunc(p.groups, func(g group) bool { return g.name == name })
		}
		if i < 0 || i >= len(p.groups) {
			item.Warn("dropped: the Placement defines no such group by labels; add a stage for its clusters")
		} else if !slices.Contains(groups, p.groups[i]) {
			groups = append(groups, p.groups[i])
		}
	}
	return groups
}

// batches returns the stages that take the remaining clusters in batches. The last batch needs no stage.
func batches(strategy manifest.Field, size *intstr.IntOrString, room int) (stages []hubv1.Stage) {
	if size == nil || size.StrVal == "100%" {
		return nil
	}
	count, complete := 1, false
	if percent, err := intstr.GetScaledValueFromIntOrPercent(size, 100, true); err == nil && size.Type == intstr.String && percent > 0 {
		count, complete = 99/percent, true
	}
	if !complete || count > room {
		strategy.Warn("a rollout has a fixed list of stages, so the clusters after the last batch change at once; add stages, or larger sizes, to suit the fleet")
	} else {
		strategy.Note("the clusters outside the named groups change in batches, and each batch waits for the whole of the one before it")
	}
	for i := range min(count, room) {
		stages = append(stages, hubv1.Stage{Name: fmt.Sprintf("batch-%d", i+1), Size: size})
	}
	return stages
}

// takeSize returns a number or a percentage, or nil for zero.
func takeSize(field manifest.Field) *intstr.IntOrString {
	size := manifest.Take[intstr.IntOrString](field)
	if size = intstr.Parse(size.String()); size.String() == "0" || size.String() == "" {
		return nil
	}
	return &size
}
