package pick

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
)

// maxNamed bounds the clusters that a message names.
const maxNamed = 3

const hadIt = "it had the policy already"

// ranking has a policy's selected clusters, with what decides among them.
type ranking struct {
	*decision

	// resources are those that the policy requires, in the amounts of required. If there are none,
	// they are CPU and memory.
	resources []string
	required  []int64

	candidates []candidate
}

type candidate struct {
	*Cluster

	// filter is why it cannot be picked, or "".
	filter string

	domain     string
	preference int32

	// free has an amount for each of the ranking's resources, and copies is how many would fit in that.
	free   []int64
	copies float64

	// needed is true if a stage of the rollout would have no cluster without it.
	needed bool

	// drawn is its lot, once that was needed.
	drawn names.Digest
}

func (d *decision) ranked() *ranking {
	if d.ranking != nil {
		return d.ranking
	}
	r := &ranking{decision: d, candidates: make([]candidate, 0, len(d.Clusters))}
	requires := market.AmountsOf(d.Spec.Requires)
	for _, resource := range market.Names(requires) {
		if requires[resource] > 0 {
			r.resources, r.required = append(r.resources, resource), append(r.required, requires[resource])
		}
	}
	if len(r.resources) == 0 {
		r.resources = []string{market.CPU, market.Memory}
	}
	preferred := make([]labels.Selector, len(d.Spec.Prefer))
	for i := range d.Spec.Prefer {
		preferred[i], _ = metav1.LabelSelectorAsSelector(&d.Spec.Prefer[i].ClusterSelector) // The catalog has parsed it.
	}
	for i := range d.Clusters {
		c := candidate{Cluster: &d.Clusters[i], domain: d.Clusters[i].Spoke.Labels[d.Spec.SpreadBy]}
		if !c.Selected {
			continue
		}
		for j, selector := range preferred {
			if selector.Matches(labels.Set(c.Spoke.Labels)) {
				c.preference += d.Spec.Prefer[j].Weight
			}
		}
		lacking := r.measure(&c)
		c.filter = r.filterOf(c.Cluster, lacking)
		r.candidates = append(r.candidates, c)
	}
	d.ranking = r
	return r
}

// measure sets a candidate's room, and returns the filter for a resource that it lacks, or "".
func (r *ranking) measure(c *candidate) (lacking string) {
	c.free = r.Room(c.Spoke.Name, r.resources)
	if len(r.required) == 0 {
		return ""
	} else if c.free == nil {
		return "with no reported capacity"
	}
	c.copies = math.Inf(1)
	for i, required := range r.required {
		if c.copies = min(c.copies, float64(c.free[i])/float64(required)); c.free[i] < required && lacking == "" {
			lacking = "with too little free " + r.resources[i]
		}
	}
	return lacking
}

func (r *ranking) filterOf(c *Cluster, lacking string) string {
	leaving := r.leaving[c.Spoke.Name]
	_, hasDomain := c.Spoke.Labels[r.Spec.SpreadBy]
	switch {
	case leaving != nil && leaving.Withdraw && c.Copy != Absent:
		return "with an old copy that is being removed"
	case c.Copy != Absent && (r.recovering || (c.Connected && c.Copy > Failed && !c.Spoke.Spec.Drain)):
		return "" // It has made room for its copy already.
	case isCordoned(c.Spoke):
		return "with a cordon"
	case !c.Connected:
		return "with no connection"
	case c.Copy == Broken, c.Copy == Failed && leaving != nil && leaving.Cause == hubv1.MoveFailed:
		return "with a failed copy"
	case c.Copy != Absent:
		return ""
	case r.Spec.SpreadBy != "" && !hasDomain:
		return "without the label " + r.Spec.SpreadBy
	case r.Spec.Architecture != "" && !slices.Contains(c.Architectures, r.Spec.Architecture):
		return "with no " + r.Spec.Architecture + " node"
	case c.Full:
		return "at the limit on objects"
	default:
		return lacking
	}
}

func isCordoned(spoke *hubv1.Spoke) bool {
	return spoke.Spec.Unschedulable || spoke.Spec.Drain || spoke.Spec.Revoked
}

// best returns the cluster to pick next, or nil.
func (r *ranking) best() *candidate { return r.bestInPlaceOf("", false) }

// bestInPlaceOf is best, with the spread as it will be once a picked cluster has gone. A failover
// is urgent, and avoids a cluster whose maintenance window is closed.
func (r *ranking) bestInPlaceOf(replaced string, urgent bool) (best *candidate) {
	spread := r.spread(replaced)
	r.markNeeded(replaced)
	for i := range r.candidates {
		c := &r.candidates[i]
		if c.filter != "" || r.picked[c.Spoke.Name] != nil {
			continue
		}
		if best == nil || cmp.Or(compareBools(urgent && c.Closed, urgent && best.Closed), r.compare(c, best, spread)) < 0 {
			best = c
		}
	}
	return best
}

// worstPicked returns the picked cluster that would be picked last.
func (r *ranking) worstPicked() string {
	var worst *candidate
	spread := r.spread("")
	r.markNeeded("")
	for i := range r.candidates {
		if c := &r.candidates[i]; r.picked[c.Spoke.Name] != nil && (worst == nil || r.compare(c, worst, spread) > 0) {
			worst = c
		}
	}
	return worst.Spoke.Name
}

// spread counts the picks, but for one, by their value of spreadBy.
func (r *ranking) spread(without string) map[string]int {
	if r.Spec.SpreadBy == "" {
		return nil
	}
	counts := map[string]int{}
	for name := range r.picked {
		if name != without {
			counts[r.cluster(name).Spoke.Labels[r.Spec.SpreadBy]]++
		}
	}
	return counts
}

// markNeeded marks the candidates for each stage that no other pick, but for one, would be in.
func (r *ranking) markNeeded(without string) {
	if len(r.Stages) == 0 {
		return
	}
	members := make([][]string, len(r.Stages))
	for name := range r.picked {
		for i, stage := range r.Stages {
			if name != without && stage.Matches(labels.Set(r.cluster(name).Spoke.Labels)) {
				members[i] = append(members[i], name)
			}
		}
	}
	for j := range r.candidates {
		c := &r.candidates[j]
		c.needed = false
		for i, stage := range r.Stages {
			lacksOthers := len(members[i]) == 0 || slices.Equal(members[i], []string{c.Spoke.Name})
			c.needed = c.needed || (lacksOthers && stage.Matches(labels.Set(c.Spoke.Labels)))
		}
	}
}

// compare puts the better cluster first. One that has a copy beats any that has none.
func (r *ranking) compare(a, b *candidate, spread map[string]int) int {
	order := cmp.Or(
		compareBools(a.Copy == Absent, b.Copy == Absent), compareBools(a.Spoke.Spec.Drain, b.Spoke.Spec.Drain),
		compareBools(!a.Connected, !b.Connected), cmp.Compare(b.Copy, a.Copy), compareBools(b.needed, a.needed),
		cmp.Compare(spread[a.domain], spread[b.domain]), cmp.Compare(b.preference, a.preference), cmp.Compare(b.copies, a.copies), slices.Compare(b.free, a.free),
	)
	if order != 0 {
		return order
	}
	return cmp.Compare(r.lot(a), r.lot(b))
}

// lot orders clusters that tie, differently for each policy.
func (r *ranking) lot(c *candidate) names.Digest {
	if c.drawn == 0 {
		c.drawn = names.DigestOf(r.Policy + "\n" + c.Spoke.Name)
	}
	return c.drawn
}

// grounds says what speaks for a cluster.
func (r *ranking) grounds(c *candidate) string {
	if c.Copy != Absent {
		return hadIt
	}
	var parts []string
	if c.needed {
		parts = append(parts, "needed for a stage")
	}
	if r.Spec.SpreadBy != "" {
		parts = append(parts, r.Spec.SpreadBy+"="+c.domain)
	}
	if len(r.Spec.Prefer) > 0 {
		parts = append(parts, fmt.Sprint("preference ", c.preference))
	}
	for i, free := range c.free {
		parts = append(parts, market.Format(r.resources[i], free)+" "+r.resources[i]+" free")
	}
	return cmp.Or(strings.Join(parts, ", "), "no reported capacity")
}

// ruledOut counts the clusters that are not picked, by their filter.
func (r *ranking) ruledOut() (counts []hubv1.RuledOut) {
	byFilter := map[string]int32{}
	for _, c := range r.candidates {
		if c.filter != "" && r.picked[c.Spoke.Name] == nil {
			byFilter[c.filter]++
		}
	}
	for _, filter := range sortedKeys(byFilter) {
		counts = append(counts, hubv1.RuledOut{Filter: filter, Clusters: byFilter[filter]})
	}
	return counts
}

func describeRuledOut(counts []hubv1.RuledOut) string {
	if len(counts) == 0 {
		return "the placement selects no other cluster"
	}
	parts := make([]string, len(counts))
	for i, c := range counts {
		parts[i] = text.Count(c.Clusters, "cluster") + " " + c.Filter
	}
	return "ruled out: " + strings.Join(parts, ", ")
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
