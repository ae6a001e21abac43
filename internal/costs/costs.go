// Package costs turns ContractHistories into CPU time and money, by month and currency. The hub
// sums up old periods with it, and the CLI and the dashboard show its totals. Its arithmetic is exact.
package costs

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Key says what a cost is for. Currency is empty for what was free of charge.
type Key struct{ Month, Buyer, Provider, Currency string }

// Cost is some CPU time, and the money for it.
type Cost struct{ CPUSeconds, Amount big.Rat }

// CPUHours returns the CPU time in hours.
func (c *Cost) CPUHours() *big.Rat { return new(big.Rat).Quo(&c.CPUSeconds, big.NewRat(3600, 1)) }

// Totals are costs that have been added up.
type Totals map[Key]*Cost

// HistoryName is the name of the ContractHistory of two clusters.
func HistoryName(buyer, provider string) string { return names.Child(buyer, provider) }

// Of returns what the histories have cost until now, in the months that are kept. It leaves out
// a copy of a history under another name, which would count twice.
func Of(histories []*hubv1.ContractHistory, now time.Time) Totals {
	totals := Totals{}
	for _, history := range histories {
		if history.Name == HistoryName(history.Spec.Buyer, history.Spec.Provider) {
			totals.AddHistory(&history.Spec, now)
		}
	}
	return totals
}

// AddHistory adds a history's totals and periods, from the Horizon until now.
func (t Totals) AddHistory(history *hubv1.ContractHistorySpec, now time.Time) {
	horizon := Horizon(now)
	for _, total := range history.Totals {
		if total.Month >= MonthOf(horizon) {
			t.add(Key{total.Month, history.Buyer, history.Provider, total.Currency}, parse(total.CPUSeconds), parse(total.Amount))
		}
	}
	for _, period := range history.Periods {
		currency, perSecond := "", new(big.Rat)
		if price := period.Price; price != nil && price.Period.Duration > 0 {
			currency = price.Currency
			perSecond.Mul(parse(price.Amount), big.NewRat(int64(time.Second), int64(price.Period.Duration)))
		}
		cpus := big.NewRat(period.CPU.MilliValue(), 1000)
		from, until := max(period.From.Unix(), horizon.Unix()), min(period.Until.Unix(), now.Unix())
		for from < until && cpus.Sign() > 0 {
			began := time.Unix(from, 0)
			end := min(until, NextMonth(began).Unix())
			cpuSeconds := new(big.Rat).Mul(cpus, big.NewRat(end-from, 1))
			t.add(Key{MonthOf(began), history.Buyer, history.Provider, currency}, cpuSeconds, new(big.Rat).Mul(cpuSeconds, perSecond))
			from = end
		}
	}
}

func (t Totals) add(key Key, cpuSeconds, amount *big.Rat) {
	if t[key] == nil {
		t[key] = &Cost{}
	}
	t[key].CPUSeconds.Add(&t[key].CPUSeconds, cpuSeconds)
	t[key].Amount.Add(&t[key].Amount, amount)
}

// Grouping says which of a Key's parts keep costs apart. The currency always does.
type Grouping struct{ Month, Buyer, Provider bool }

// By adds up the costs that differ only in what the grouping leaves out.
func (t Totals) By(grouping Grouping) Totals {
	grouped := Totals{}
	for key, cost := range t {
		if !grouping.Month {
			key.Month = ""
		}
		if !grouping.Buyer {
			key.Buyer = ""
		}
		if !grouping.Provider {
			key.Provider = ""
		}
		grouped.add(key, &cost.CPUSeconds, &cost.Amount)
	}
	return grouped
}

// Keys returns the keys by month, buyer, provider and currency.
func (t Totals) Keys() []Key {
	return slices.SortedFunc(maps.Keys(t), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Buyer, b.Buyer), cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Currency, b.Currency))
	})
}

// Decimal rounds a number to some decimal places, of which there is at least one, and leaves out
// the zeros at its end.
func Decimal(n *big.Rat, places int) string {
	return strings.TrimSuffix(strings.TrimRight(n.FloatString(places), "0"), ".")
}

// parse returns zero for what the CRD would have refused.
func parse(decimal string) *big.Rat {
	if n, ok := new(big.Rat).SetString(decimal); ok {
		return n
	}
	return new(big.Rat)
}
