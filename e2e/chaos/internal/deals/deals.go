// Package deals holds what a chaos run did and saw in the market, and checks it. It uses none of
// Hubward's logic.
package deals

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// The rules that the market can break.
const (
	Oversold    history.Rule = "oversold"
	Evicted     history.Rule = "evicted"
	BoughtTwice history.Rule = "bought-twice"
)

// Size is some capacity.
type Size struct{ MilliCPU, MemoryMiB int64 }

func (s Size) String() string { return fmt.Sprintf("%dm of CPU and %dMi", s.MilliCPU, s.MemoryMiB) }

func (s Size) plus(other Size) Size {
	return Size{s.MilliCPU + other.MilliCPU, s.MemoryMiB + other.MemoryMiB}
}

func (s Size) exceeds(limit Size) bool {
	return s.MilliCPU > limit.MilliCPU || s.MemoryMiB > limit.MemoryMiB
}

// Log is a run's market.
type Log struct {
	// Free is what each provider's own pods leave of its nodes.
	Free Size

	// Limits are those of each provider's Flavors.
	Limits map[string]Size

	// Sales are in the order of each provider's writes.
	Sales []Sale

	// Deals are by the name of their contract.
	Deals map[string]*Deal

	// Deleted says when the run began to delete each Solver.
	Deleted map[string]time.Time

	// Moved says when the run began to raise each Solver's move, which buys one more contract each time.
	Moved map[string][]time.Time
}

// Sale is what a provider lends under a contract from some moment. The size is zero once it lends nothing.
type Sale struct {
	At                         time.Time
	Provider, Flavor, Contract string
	Size                       Size
}

// Deal is one contract. A time is zero until its event.
type Deal struct {
	// Solver got the contract's namespace, at HandedOver.
	Solver     string
	HandedOver time.Time

	// Expiry is the latest that the provider ever granted. No edit of a run shortens a contract.
	Expiry time.Time

	// Ended is when the run began to delete the Allocation or the Contract, or a restore lost the Allocation.
	Ended time.Time

	// Gone is when the namespace's deletion was seen.
	Gone time.Time
}

// Deal returns a contract's deal, which it adds if necessary.
func (l *Log) Deal(contract string) *Deal {
	if l.Deals == nil {
		l.Deals = map[string]*Deal{}
	}
	if l.Deals[contract] == nil {
		l.Deals[contract] = &Deal{}
	}
	return l.Deals[contract]
}

// Rewind notes that a restore of its provider's etcd has taken a contract back to an earlier expiry. That
// is zero if the contract was not active then, and so is lost. It lends nothing until its next sale.
func (l *Log) Rewind(provider, contract string, expiry, at time.Time) {
	l.Sales = append(l.Sales, Sale{At: at, Provider: provider, Contract: contract})
	switch deal := l.Deal(contract); {
	case !deal.Ended.IsZero():
	case !deal.Gone.IsZero():
		if !l.Stands(deal, deal.Gone) {
			deal.Ended = deal.Gone // An extension that the provider grants now comes too late.
		}
	case expiry.IsZero():
		deal.Ended = at
	default:
		deal.Expiry = expiry
	}
}

// Stands reports whether a buyer could count on a contract at some time: it had been handed over,
// nobody had ended it, and it had not expired.
func (l *Log) Stands(deal *Deal, at time.Time) bool {
	by := func(event time.Time) bool { return !event.IsZero() && !event.After(at) }
	return !deal.HandedOver.IsZero() && !by(deal.Ended) && !by(l.Deleted[deal.Solver]) && !by(deal.Expiry)
}

// Check returns the market's violations.
func (l *Log) Check() []history.Violation { return append(l.checkSales(), l.checkDeals()...) }

// checkSales reports each sale or growth that takes a provider beyond what is free, or a Flavor
// beyond its limit.
func (l *Log) checkSales() (found []history.Violation) {
	lent := map[string]Sale{}
	for _, sale := range l.Sales {
		grows := sale.Size.exceeds(lent[sale.Contract].Size)
		lent[sale.Contract] = sale
		var all, ofFlavor Size
		for _, other := range lent {
			if other.Provider == sale.Provider {
				all = all.plus(other.Size)
			}
			if other.Provider == sale.Provider && other.Flavor == sale.Flavor {
				ofFlavor = ofFlavor.plus(other.Size)
			}
		}
		switch limit, limited := l.Limits[sale.Flavor]; {
		case grows && all.exceeds(l.Free):
			found = append(found, violation(sale.At, Oversold, "with %s, %s lends %s, and has %s free", sale.Contract, sale.Provider, all, l.Free))
		case grows && limited && ofFlavor.exceeds(limit):
			found = append(found, violation(sale.At, Oversold, "with %s, %s lends %s of %s, whose limit is %s", sale.Contract, sale.Provider, ofFlavor, sale.Flavor, limit))
		}
	}
	return found
}

func (l *Log) checkDeals() (found []history.Violation) {
	contracts := slices.Sorted(maps.Keys(l.Deals))
	for _, contract := range contracts {
		deal := l.Deals[contract]
		if !deal.Gone.IsZero() && l.Stands(deal, deal.Gone) {
			found = append(found, violation(deal.Gone, Evicted, "the namespace of %s was deleted %s before its expiry, and nobody had ended it",
				contract, deal.Expiry.Sub(deal.Gone).Round(time.Second)))
		}
		var earlier []string
		for _, name := range contracts {
			if other := l.Deals[name]; other.Solver == deal.Solver && other.HandedOver.Before(deal.HandedOver) && l.Stands(other, deal.HandedOver) {
				earlier = append(earlier, name)
			}
		}
		if moves := slices.DeleteFunc(slices.Clone(l.Moved[deal.Solver]), deal.HandedOver.Before); len(earlier) > len(moves) {
			found = append(found, violation(deal.HandedOver, BoughtTwice, "the Solver %s bought %s, although it had %s and was told to move %d times",
				deal.Solver, contract, strings.Join(earlier, " and "), len(moves)))
		}
	}
	return found
}

func violation(at time.Time, rule history.Rule, format string, args ...any) history.Violation {
	return history.Violation{At: at, Rule: rule, Message: fmt.Sprintf(format, args...)}
}
