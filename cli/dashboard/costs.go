package dashboard

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/costs"
)

// recountAfter is how often the costs of running contracts are counted again.
const recountAfter = time.Minute

// costCounter totals the ContractHistories, which is too much work to repeat for each snapshot. No
// other view needs them, so none waits for them.
type costCounter struct {
	source  *source
	changed func()

	counted atomic.Bool
	section json.RawMessage
}

func newCostCounter(changed func()) *costCounter {
	c := &costCounter{changed: changed}
	c.source = newSource(hubv1.GroupVersion.WithKind("ContractHistory"), c.outdate)
	return c
}

func (c *costCounter) outdate() {
	c.counted.Store(false)
	c.changed()
}

// run follows the histories, and outdates the costs as time passes, until ctx ends.
func (c *costCounter) run(ctx context.Context, hub client.WithWatch) {
	go c.source.run(ctx, hub)
	ticks := time.Tick(recountAfter)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if len(c.source.store.ListKeys()) > 0 {
				c.outdate()
			}
		}
	}
}

// current returns the page's section. Calls must come one at a time.
func (c *costCounter) current() json.RawMessage {
	if !c.counted.Swap(true) {
		listed, err := c.source.state()
		var histories []*hubv1.ContractHistory
		for _, obj := range c.source.store.List() {
			histories = append(histories, obj.(*hubv1.ContractHistory))
		}
		view := viewCosts(histories, time.Now())
		view.Loading, view.Unreadable = !listed, fleet.IsUnavailable(err)
		c.section = encode(view)
	}
	return c.section
}

func viewCosts(histories []*hubv1.ContractHistory, now time.Time) costsView {
	view, totals := costsView{Rows: []costView{}}, costs.Of(histories, now)
	for month := costs.Horizon(now); !month.After(now); month = costs.NextMonth(month) {
		view.Months = append(view.Months, costs.MonthOf(month))
	}
	for _, key := range totals.Keys() {
		row := costView{Month: key.Month, Buyer: key.Buyer, Provider: key.Provider, Currency: key.Currency}
		row.CPUHours, _ = totals[key].CPUHours().Float64() // A chart needs no exact figure.
		row.Amount, _ = totals[key].Amount.Float64()
		view.Rows = append(view.Rows, row)
	}
	// The latest month comes first.
	slices.SortStableFunc(view.Rows, func(a, b costView) int { return strings.Compare(b.Month, a.Month) })
	return view
}
