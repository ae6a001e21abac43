package contracts

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/costs"
)

// The decimal places of a figure, in a table and for machines.
const tablePlaces, machinePlaces = 2, 9

// report is the command's result.
type report struct {
	Hub liveness.Status `json:"hub"`

	// Until is the time up to which running contracts count.
	Until metav1.Time `json:"until"`

	// KeptSince is the oldest month that the hub keeps.
	KeptSince string `json:"keptSince"`

	Rows []row `json:"rows"`

	// Totals has a row for each currency.
	Totals []row `json:"totals"`

	grouping costs.Grouping
}

// row has no currency if it was free of charge.
type row struct {
	Month    string      `json:"month,omitempty"`
	Buyer    string      `json:"buyer,omitempty"`
	Provider string      `json:"provider,omitempty"`
	CPUHours json.Number `json:"cpuHours"`
	Amount   json.Number `json:"amount"`
	Currency string      `json:"currency,omitempty"`

	cost *costs.Cost
}

func newReport(totals costs.Totals, grouping costs.Grouping, now time.Time) report {
	return report{
		Until: metav1.NewTime(now), KeptSince: costs.MonthOf(costs.Horizon(now)),
		Rows: rowsOf(totals.By(grouping)), Totals: rowsOf(totals.By(costs.Grouping{})), grouping: grouping,
	}
}

func rowsOf(totals costs.Totals) []row {
	rows := []row{}
	for _, key := range totals.Keys() {
		cost := totals[key]
		rows = append(rows, row{
			Month: key.Month, Buyer: key.Buyer, Provider: key.Provider, Currency: key.Currency, cost: cost,
			CPUHours: json.Number(costs.Decimal(cost.CPUHours(), machinePlaces)), Amount: json.Number(costs.Decimal(&cost.Amount, machinePlaces)),
		})
	}
	return rows
}

// grouped returns those of a row's first three cells that the report is grouped by.
func (r report) grouped(month, buyer, provider string) (cells []string) {
	if r.grouping.Month {
		cells = append(cells, month)
	}
	if r.grouping.Buyer {
		cells = append(cells, buyer)
	}
	if r.grouping.Provider {
		cells = append(cells, provider)
	}
	return cells
}

// Text implements command.View.
func (r report) Text(style output.Style) string {
	groups := r.grouped("MONTH", "BUYER", "PROVIDER")
	table := output.Table{Header: strings.Join(append(groups, "CPU-HOURS", "AMOUNT", "CURRENCY"), "\t"), Empty: "Nothing was bought."}
	add := func(cells []string, row row) {
		table.Add(append(cells, row.cost.CPUHours().FloatString(tablePlaces), row.cost.Amount.FloatString(tablePlaces), row.Currency)...)
	}
	for _, row := range r.Rows {
		add(r.grouped(row.Month, row.Buyer, row.Provider), row)
	}
	// With one row for each currency, the totals would repeat the rows.
	if len(r.Rows) > len(r.Totals) {
		for _, row := range r.Totals {
			cells := make([]string, len(groups))
			cells[0] = "(total)"
			add(cells, row)
		}
	}
	return output.Sections(r.Hub.Warning(style), table.Text(style))
}

// writeCSV leaves out the totals, which a spreadsheet would add to the rows.
func (r report) writeCSV(out io.Writer) error {
	records := [][]string{append(r.grouped("month", "buyer", "provider"), "cpu_hours", "amount", "currency")}
	for _, row := range r.Rows {
		cells := r.grouped(row.Month, output.CSVText(row.Buyer), output.CSVText(row.Provider))
		records = append(records, append(cells, row.CPUHours.String(), row.Amount.String(), row.Currency))
	}
	return csv.NewWriter(out).WriteAll(records)
}
