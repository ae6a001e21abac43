package seller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// minGranularity are the finest units in which the resources that every pod takes are
// offered. Others, such as GPUs, are offered exactly.
var minGranularity = market.Amounts{market.CPU: 125, market.Memory: 64 << 20, market.Storage: 256 << 20, market.Pods: 1}

// isUsual reports whether every pod takes a resource.
func isUsual(name string) bool { return minGranularity[name] != 0 }

// defaultNotice is that of a Flavor which states none.
const defaultNotice = time.Hour

func noticeOf(flavor *spokev1.Flavor) *metav1.Duration {
	return cmp.Or(flavor.Spec.Notice, &metav1.Duration{Duration: defaultNotice})
}

// cause is why a Flavor has nothing on offer, or why an Allocation is refused.
type cause struct{ reason, message string }

// granularity returns the unit to which an amount is rounded: about a sixteenth of it.
func granularity(name string, amount int64) int64 {
	unit := minGranularity[name]
	if unit == 0 {
		return 1
	}
	for 2*unit <= amount/16 {
		unit *= 2
	}
	return unit
}

func roundDown(name string, amount int64) int64 { return amount - amount%granularity(name, amount) }

// poolOf returns what a Flavor could sell, and its node selector as text.
func poolOf(c *capacity, flavor *spokev1.Flavor) (pool, string, *cause) {
	text, err := market.SelectorText(flavor.Spec.NodeSelector)
	if err != nil {
		return pool{}, "", &cause{reasons.InvalidSpec, fmt.Sprintf("spec.nodeSelector: %v", err)}
	}
	selector, _ := labels.Parse(text) // SelectorText has parsed it.
	closed := c.closedNodes(selector, gpusIn(flavor.Spec.Limit))
	selector = c.without(selector, closed)
	s, text := c.pool(flavor.Name, selector), selector.String()
	switch {
	case len(text) > market.MaxSelectorBytes:
		return s, text, &cause{reasons.InvalidSpec, "spec.nodeSelector selects too many nodes with GPUs to rule them out one by one; leave them out by a label, or taint them"}
	case len(s.nodes) == 0 && len(closed) > 0:
		return s, text, &cause{reasons.NoNodes, "the nodes have GPUs, and so are lent only if spec.limit names those, as in nvidia.com/gpu: 1"}
	case len(s.nodes) == 0:
		return s, text, &cause{reasons.NoNodes, "spec.nodeSelector selects no Linux node that is ready, schedulable and untainted"}
	case s.architectures.Len() > 1:
		return s, text, &cause{reasons.MixedArchitectures, fmt.Sprintf(
			"the nodes are %s; make a Flavor for each, with kubernetes.io/arch in spec.nodeSelector", strings.Join(sets.List(s.architectures), " and "))}
	}
	return s, text, nil
}

// offerFor returns what a pool puts on offer. It never says more than a buyer
// could get.
func offerFor(flavor *spokev1.Flavor, s pool) spokev1.Offer {
	var (
		limit            = market.AmountsOf(flavor.Spec.Limit)
		partition        = partitionOf(flavor)
		emptiest         = s.emptiest()
		available, piece = market.Amounts{}, market.Amounts{}
	)
	for _, name := range listed(s.free, limit) {
		available[name] = market.RoundDown(partition, name, s.within(limit, name, roundDown(name, s.free[name])))
		piece[name] = min(available[name], roundDown(name, emptiest[name]))
	}
	delete(piece, market.Pods)
	return spokev1.Offer{Architecture: s.nodes[0].architecture, Notice: noticeOf(flavor), Available: market.List(available), LargestPiece: market.List(piece)}
}

func partitionOf(flavor *spokev1.Flavor) *linkv1.Offer {
	return market.WireOffer(spokev1.Listing{Partition: flavor.Spec.Partition})
}

// listed returns the resources that an offer has room for: the usual ones, and then those in its limit.
func listed(free, limit market.Amounts) []string {
	var usual, others []string
	for _, name := range market.Names(free) {
		if _, limited := limit[name]; isUsual(name) {
			usual = append(usual, name)
		} else if limited {
			others = append(others, name)
		}
	}
	names := slices.Concat(usual, others)
	return names[:min(len(names), market.MaxResources)]
}

// barelyGrew reports whether an offer differs from the published one only by at
// most one unit more of some resources. A pod that comes and goes at the edge of
// a unit would otherwise rewrite it each time.
func barelyGrew(published, offer spokev1.Offer) bool {
	within := func(before, after market.Amounts) bool {
		return len(before) == len(after) && !slices.ContainsFunc(market.Names(after), func(name string) bool {
			was, known := before[name]
			growth := after[name] - was
			return !known || growth < 0 || (growth > 0 && (was == 0 || !isUsual(name) || growth > granularity(name, after[name])))
		})
	}
	return published.Architecture == offer.Architecture && published.Access == offer.Access &&
		within(market.AmountsOf(published.Available), market.AmountsOf(offer.Available)) &&
		within(market.AmountsOf(published.LargestPiece), market.AmountsOf(offer.LargestPiece))
}
