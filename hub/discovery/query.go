package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	maxCandidates = 100
	maxExcluded   = 50
)

// filter rules offers out. Its name is what a buyer reads when nothing matched.
type filter struct {
	name   string
	passes func(*cluster, *listing) bool
}

// query is a FindRequest made ready to run.
type query struct {
	request *linkv1.FindRequest
	buyer   string
	filters []filter

	// sized is true if the buyer said how much it needs.
	sized bool
}

// match is an offer that passed, with its keys for ranking.
type match struct {
	listing     *listing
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

	q := &query{request: request, buyer: buyer.Name, sized: len(request.GetMin())+len(request.GetRequest()) > 0}
	// Nothing else is told of an offer that is closed to the buyer, so this is first.
	q.add(true, "the provider's buyerSelector", func(_ *cluster, l *listing) bool { return l.buyers.Matches(labels.Set(buyer.Labels)) })
	q.add(true, "the provider being offline", func(c *cluster, _ *listing) bool { return c.online })
	q.add(len(request.GetExclude()) > 0, "exclude", func(_ *cluster, l *listing) bool { return !slices.Contains(request.GetExclude(), l.id) })
	q.add(!clusters.Empty(), "selector.clusterSelector", func(c *cluster, _ *listing) bool { return clusters.Matches(c.labels) })
	q.add(request.GetArchitecture() != "", "selector.architecture", func(_ *cluster, l *listing) bool {
		return l.offer.GetArchitecture() == request.GetArchitecture()
	})
	q.add(request.GetKubeconfig(), "selector.access", func(_ *cluster, l *listing) bool { return l.offer.GetKubeconfig() })
	maxRate, currency := market.Rate(request.GetMaxPrice()), request.GetMaxPrice().GetCurrency()
	q.add(request.GetMaxPrice() != nil, "selector.maxPrice", func(_ *cluster, l *listing) bool {
		return l.rate == 0 || (l.rate <= maxRate && l.offer.GetPrice().GetCurrency() == currency)
	})
	q.addEach(request.GetMin(), "selector.resources.%s.min", func(o *linkv1.Offer, name string, n int64) bool { return o.GetAvailable()[name] >= n })
	q.addEach(request.GetMax(), "selector.resources.%s.max", func(o *linkv1.Offer, name string, n int64) bool { return o.GetAvailable()[name] <= n })
	q.addEach(request.GetPiece(), "selector.piece.%s", func(o *linkv1.Offer, name string, n int64) bool { return o.GetLargestPiece()[name] >= n })
	q.addEach(request.GetRequest(), "request.%s", func(o *linkv1.Offer, name string, n int64) bool {
		return o.GetAvailable()[name] >= market.RoundUp(o, name, n)
	})
	q.add(true, "being sold out", func(_ *cluster, l *listing) bool { return !l.soldOut })
	return q, nil
}

func (q *query) add(wanted bool, name string, passes func(*cluster, *listing) bool) {
	if wanted {
		q.filters = append(q.filters, filter{name, passes})
	}
}

func (q *query) addEach(amounts market.Amounts, format string, passes func(offer *linkv1.Offer, name string, amount int64) bool) {
	for _, name := range market.Names(amounts) {
		amount := amounts[name]
		q.add(true, fmt.Sprintf(format, name), func(_ *cluster, l *listing) bool { return passes(l.offer, name, amount) })
	}
}

// find runs a query. It keeps only the best so far, and never sorts them all.
func (x *index) find(q *query) *linkv1.FindResponse {
	var (
		found  = &linkv1.FindResponse{}
		limit  = int(q.request.GetLimit())
		best   = make([]match, 0, limit+1)
		misses = make([]int32, len(q.filters))
	)
	x.mu.RLock()
	for name, c := range x.clusters {
		if name == q.buyer {
			continue
		}
		for i := range c.listings {
			l := &c.listings[i]
			if failed := slices.IndexFunc(q.filters, func(f filter) bool { return !f.passes(c, l) }); failed >= 0 {
				misses[failed]++
				continue
			}
			found.Matched++
			if m := q.score(l); len(best) < limit || m.compare(best[limit-1]) < 0 {
				at, _ := slices.BinarySearchFunc(best, m, match.compare)
				best = slices.Insert(best, at, m)
				best = best[:min(len(best), limit)]
			}
		}
	}
	x.mu.RUnlock()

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

// score ranks by what the request would cost, and then by the tightest fit, which
// leaves large offers whole. A buyer that names no size sees the largest first.
func (q *query) score(l *listing) match {
	available := l.offer.GetAvailable()
	m := match{listing: l, cost: l.rate, cpu: available[market.CPU], memory: available[market.Memory]}
	if cpu := q.request.GetRequest()[market.CPU]; cpu > 0 {
		m.cost *= float64(market.RoundUp(l.offer, market.CPU, cpu))
	}
	if !q.sized {
		m.cpu, m.memory = -m.cpu, -m.memory
	}
	return m
}

func (m match) compare(other match) int {
	if order := cmp.Or(cmp.Compare(m.cost, other.cost), cmp.Compare(m.cpu, other.cpu), cmp.Compare(m.memory, other.memory)); order != 0 {
		return order
	}
	return cmp.Compare(m.listing.id, other.listing.id)
}
