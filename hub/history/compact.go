package history

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/costs"
)

const (
	// maxPastPeriods is how many periods that are over stay listed.
	maxPastPeriods = 100

	// storedPlaces are the decimal places of a stored total.
	storedPlaces = 12
)

// compact bounds a history. It moves the oldest periods into the totals, and drops the months that
// are no longer kept. The last period of each existing Contract stays, or it would be recorded again.
func compact(history *hubv1.ContractHistorySpec, existing sets.Set[string], now time.Time) {
	last := map[string]int{}
	for i, period := range history.Periods {
		last[period.Contract] = i
	}
	var past []int
	for i, period := range history.Periods {
		// An open period without a Contract runs until its expiry, because absence ends nothing.
		if !period.Until.After(now) && (last[period.Contract] != i || !existing.Has(period.Contract)) {
			past = append(past, i)
		}
	}
	slices.SortStableFunc(past, func(a, b int) int { return history.Periods[a].Until.Compare(history.Periods[b].Until.Time) })
	old := sets.New[int]()
	for n, i := range past {
		if n < len(past)-maxPastPeriods || !history.Periods[i].Until.After(costs.Horizon(now)) {
			old.Insert(i)
		}
	}

	summed := hubv1.ContractHistorySpec{Totals: history.Totals}
	var listed []hubv1.ContractPeriod
	for i, period := range history.Periods {
		if !old.Has(i) {
			listed = append(listed, period)
			continue
		}
		summed.Periods = append(summed.Periods, period)
		// If the contract's later periods follow, the last of them sets this.
		if last[period.Contract] == i {
			history.SummedUntil = later(history.SummedUntil, period.Until)
		}
	}
	history.Periods, history.Totals = listed, totalsOf(&summed, now)
}

func totalsOf(history *hubv1.ContractHistorySpec, now time.Time) (monthly []hubv1.MonthlyTotal) {
	totals := costs.Totals{}
	totals.AddHistory(history, now)
	for _, key := range totals.Keys() {
		monthly = append(monthly, hubv1.MonthlyTotal{
			Month: key.Month, Currency: key.Currency,
			CPUSeconds: costs.Decimal(&totals[key].CPUSeconds, storedPlaces), Amount: costs.Decimal(&totals[key].Amount, storedPlaces),
		})
	}
	return monthly
}
