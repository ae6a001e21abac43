package seller

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/spoke/slim"
)

// A contract's unused capacity is kept by placeholders: pods that do nothing, and request it. This
// file decides where they go.

// hold is the room that one loan keeps on one node.
type hold struct {
	// amounts are what its placeholder should request.
	amounts market.Amounts

	// handed are the loan's waiting pods that get room from the hold.
	handed []*corev1.Pod
}

// handOver is room that a waiting pod is given on a node.
type handOver struct {
	pod  types.UID
	node string
}

// plan is where one loan keeps its room.
type plan struct {
	// holds are by node.
	holds map[string]*hold

	// short names the resources of which there is too little.
	short []string
}

// planHolds returns a plan for each loan. held is what placeholders request now, by loan and
// node, and stays where it is as far as possible. What was tried is not tried again.
func planHolds(c *capacity, held map[string]map[string]market.Amounts, tried sets.Set[handOver]) map[string]*plan {
	spare, plans := map[string]market.Amounts{}, map[string]*plan{}
	for _, n := range c.nodes {
		spare[n.name] = maps.Clone(n.free)
	}
	for _, l := range c.loans {
		p := &plan{holds: map[string]*hold{}}
		for name, amounts := range held[l.name] {
			if n := c.node(name); n != nil && l.nodes.Matches(n.labels) {
				p.holds[name] = &hold{amounts: takeUpTo(spare[name], amounts)}
			}
		}
		plans[l.name] = p
	}

	needs := map[string]market.Amounts{}
	for _, l := range c.loans {
		need, p := maps.Clone(l.unused), plans[l.name]
		delete(need, market.Pods) // A placeholder cannot request any.
		slices.SortFunc(l.waiting, func(a, b *corev1.Pod) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
		for _, pod := range l.waiting {
			if p.makeRoom(c, pod, spare, tried) {
				slim.Take(need, pod)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(p.holds)) {
			h := p.holds[name]
			kept := takeUpTo(need, h.amounts)
			takeUpTo(h.amounts, kept)
			market.Add(spare[name], h.amounts)
			h.amounts = kept
		}
		needs[l.name] = need
	}

	for _, l := range c.loans {
		plans[l.name].fill(c, l, needs[l.name], spare)
	}
	return plans
}

// makeRoom gives a waiting pod room on a node where the loan has some, if it needs that.
func (p *plan) makeRoom(c *capacity, pod *corev1.Pod, spare map[string]market.Amounts, tried sets.Set[handOver]) bool {
	request, nominated := market.AmountsOf(slim.Requests(pod)), pod.Status.NominatedNodeName
	for _, name := range append([]string{nominated}, slices.Sorted(maps.Keys(p.holds))...) {
		n, h := c.node(name), cmp.Or(p.holds[name], &hold{amounts: market.Amounts{}})
		if n == nil || (name != nominated && tried.Has(handOver{pod.UID, name})) {
			continue
		}
		room := maps.Clone(spare[name])
		market.Add(room, h.amounts)
		allowed, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: n.labels}})
		// If the spare room is enough, something else keeps the pod off the node.
		if !allowed || !market.Covers(room, request) || (name != nominated && market.Covers(spare[name], request)) {
			continue
		}
		takeUpTo(request, takeUpTo(spare[name], request))
		takeUpTo(h.amounts, request)
		h.handed, p.holds[name] = append(h.handed, pod), h
		return true
	}
	return false
}

// fill keeps what a loan still needs: first where it has room already, and then on the emptiest nodes.
func (p *plan) fill(c *capacity, l *loan, need market.Amounts, spare map[string]market.Amounts) {
	if len(someOf(need)) == 0 {
		return
	}
	rank := func(n *node) int64 {
		if p.holds[n.name] != nil {
			return market.MaxAmount
		}
		return spare[n.name][market.CPU]
	}
	for _, n := range slices.SortedStableFunc(slices.Values(c.nodes), func(a, b *node) int { return cmp.Compare(rank(b), rank(a)) }) {
		if !l.nodes.Matches(n.labels) {
			continue
		}
		if taken := takeUpTo(spare[n.name], need); len(taken) > 0 {
			takeUpTo(need, taken)
			p.holds[n.name] = cmp.Or(p.holds[n.name], &hold{amounts: market.Amounts{}})
			market.Add(p.holds[n.name].amounts, taken)
		}
	}
	p.short = someOf(need)
}

// takeUpTo reduces from by as much of wanted as it has, and returns that.
func takeUpTo(from, wanted market.Amounts) market.Amounts {
	taken := market.Amounts{}
	for name, amount := range wanted {
		if amount = min(amount, from[name]); amount > 0 {
			taken[name] = amount
			from[name] -= amount
		}
	}
	return taken
}

// someOf names the resources whose amount is not zero.
func someOf(amounts market.Amounts) []string {
	return slices.DeleteFunc(market.Names(amounts), func(name string) bool { return amounts[name] == 0 })
}
