package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/text"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	maxCandidates = 100
	maxExcluded   = 50

	namedCurrencies = 5
)

// filter rules offers out. Its name is what a buyer reads when nothing matched.
type filter struct {
	name    string
	accepts func(*cluster, *listing) bool
}

// query is a compiled FindRequest. Its filters cache results, so it can run only once.
type query struct {
	request *linkv1.FindRequest
	buyer   string
	filters []filter

	// cpu is what the buyer requests, or zero.
	cpu int64

	// sized is true if the buyer has said how much it needs.
	sized bool
}

// match is an offer that every filter accepts, with the values by which it is ranked.
type match struct {
	listing *listing

	// currency is empty if the offer is free.
	currency    string
	cost        float64
	cpu, memory int64
}

func compile(request *linkv1.FindRequest, buyer *hubv1.Spoke) (*query, error) {
	clusters, err := market.ParseSelector(request.GetClusterSelector())
	if err != nil {
		return nil, fmt.Errorf("selector.clusterSelector: %w", err)
	}
	if limit := request.GetLimit(); limit < 1 || limit > maxCandidates || len(request.GetExclude()) > maxExcluded {
		return nil, fmt.Errorf("a query takes 1 to %d candidates, and excludes at most %d offers", maxCandidates, maxExcluded)
	}
	err = market.CheckPrice(request.GetMaxPrice())
	for _, amounts := range []market.Amounts{request.GetMin(), request.GetMax(), request.GetPiece(), request.GetRequest()} {
		err = errors.Join(err, market.CheckAmounts(amounts, market.MaxResources))
	}
	if err != nil {
		return nil, err
	}

	// Both selectors' results are cached: many offers share a buyerSelector, and find visits
	// one cluster's offers in a row.
	open, architecture := map[interned]bool{}, unique.Make(request.GetArchitecture())
	isOpen := func(_ *cluster, l *listing) bool {
		matches, known := open[l.buyersText]
		if !known {
			matches = l.buyers.Matches(labels.Set(buyer.Labels))
			open[l.buyersText] = matches
		}
		return matches
	}
	var (
		last     *cluster
		selected bool
	)
	isSelected := func(c *cluster, _ *listing) bool {
		if c != last {
			last, selected = c, clusters.Matches(c.labels)
		}
		return selected
	}

	q := &query{request: request, buyer: buyer.Name, cpu: request.GetRequest()[market.CPU], sized: len(request.GetMin())+len(request.GetRequest()) > 0}
	// This filter is first, so that the buyer learns nothing else about an offer that is closed to it.
	q.add(true, "the provider's buyerSelector", isOpen)
	q.add(true, "the provider being offline", func(c *cluster, _ *listing) bool { return c.online })
	// A Solver that fails over would otherwise buy one unusable kubeconfig after another.
	q.add(true, "the provider's tunnel not opening", func(c *cluster, l *listing) bool { return !c.lacksTunnel || !l.kubeconfig })
	q.add(len(request.GetExclude()) > 0, "exclude", func(_ *cluster, l *listing) bool { return !slices.Contains(request.GetExclude(), l.id) })
	q.add(!clusters.Empty(), "selector.clusterSelector", isSelected)
	q.add(request.GetArchitecture() != "", "selector.architecture", func(_ *cluster, l *listing) bool { return l.architecture == architecture })
	q.add(request.GetKubeconfig(), "selector.access", func(_ *cluster, l *listing) bool { return l.kubeconfig })
	maxRate, currency := market.Rate(request.GetMaxPrice()), request.GetMaxPrice().GetCurrency()
	q.add(request.GetMaxPrice() != nil, "selector.maxPrice", func(_ *cluster, l *listing) bool {
		return l.rate == 0 || (l.rate <= maxRate && l.offer.GetPrice().GetCurrency() == currency)
	})
	q.addEach(request.GetMin(), "selector.resources.%s.min", func(s supply, n int64) bool { return s.available >= n })
	q.addEach(request.GetMax(), "selector.resources.%s.max", func(s supply, n int64) bool { return s.available <= n })
	q.addEach(request.GetPiece(), "selector.piece.%s", func(s supply, n int64) bool { return s.piece >= n })
	q.addEach(request.GetRequest(), "request.%s", func(s supply, n int64) bool { return s.available >= s.sold(n) })
	q.add(true, "being sold out", func(_ *cluster, l *listing) bool { return !l.soldOut })
	return q, nil
}

func (q *query) add(wanted bool, name string, accepts func(*cluster, *listing) bool) {
	if wanted {
		q.filters = append(q.filters, filter{name, accepts})
	}
}

func (q *query) addEach(amounts market.Amounts, format string, accepts func(supply, int64) bool) {
	for _, name := range market.Names(amounts) {
		resource, amount := unique.Make(name), amounts[name]
		q.add(true, fmt.Sprintf(format, name), func(_ *cluster, l *listing) bool { return accepts(l.supply(resource), amount) })
	}
}

// find runs a query. It keeps only the best so far, and never sorts them all.
func (x *index) find(q *query) *linkv1.FindResponse {
	var (
		found  = &linkv1.FindResponse{}
		limit  = int(q.request.GetLimit())
		best   = make([]match, 0, limit+1)
		misses = make([]int32, len(q.filters))

		currencies []string
		priced     int32
	)
	x.mu.RLock()
	for name, c := range x.clusters {
		if name == q.buyer {
			continue
		}
		for i := range c.listings {
			l := &c.listings[i]
			if failed := slices.IndexFunc(q.filters, func(f filter) bool { return !f.accepts(c, l) }); failed >= 0 {
				misses[failed]++
				continue
			}
			found.Matched++
			m := q.score(l)
			if m.currency != "" {
				if priced++; !slices.Contains(currencies, m.currency) {
					currencies = append(currencies, m.currency)
				}
			}
			if len(best) < limit || m.compare(best[limit-1]) < 0 {
				at, _ := slices.BinarySearchFunc(best, m, match.compare)
				best = slices.Insert(best, at, m)
				best = best[:min(len(best), limit)]
			}
		}
	}
	x.mu.RUnlock()

	// A request is answered with the cheapest offers, and only a free one is cheaper than one in another currency.
	if len(q.request.GetRequest()) > 0 && len(currencies) > 1 {
		slices.Sort(currencies)
		best, found.Matched = slices.DeleteFunc(best, func(m match) bool { return m.currency != "" }), found.GetMatched()-priced
		found.Misses = append(found.Misses, &linkv1.Miss{
			Filter: fmt.Sprintf("prices in several currencies (%s; choose one with selector.maxPrice)", text.Some(currencies, namedCurrencies)), Offers: priced,
		})
	}
	for _, m := range best {
		found.Offers = append(found.Offers, m.listing.offer)
	}
	for i, n := range misses {
		if n > 0 {
			found.Misses = append(found.Misses, &linkv1.Miss{Filter: q.filters[i].name, Offers: n})
		}
	}
	return found
}

// score ranks by currency and what the request would cost, and then by the tightest fit, which
// leaves large offers whole. A buyer that names no size sees the largest first.
func (q *query) score(l *listing) match {
	cores := l.supply(cpu)
	m := match{listing: l, cost: l.rate, cpu: cores.available, memory: l.supply(memory).available}
	if l.rate > 0 {
		m.currency = l.offer.GetPrice().GetCurrency()
	}
	if q.cpu > 0 {
		m.cost *= float64(cores.sold(q.cpu))
	}
	if !q.sized {
		m.cpu, m.memory = -m.cpu, -m.memory
	}
	return m
}

func (m match) compare(other match) int {
	if order := cmp.Or(cmp.Compare(m.currency, other.currency), cmp.Compare(m.cost, other.cost), cmp.Compare(m.cpu, other.cpu), cmp.Compare(m.memory, other.memory)); order != 0 {
		return order
	}
	return cmp.Compare(m.listing.id, other.listing.id)
}
