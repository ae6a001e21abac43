package contracts

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/costs"
)

func reportFor(g Gomega, q query) report {
	now, totals := time.Date(2028, time.March, 15, 0, 0, 0, 0, time.UTC), costs.Totals{}
	for _, history := range []hubv1.ContractHistorySpec{
		{Buyer: "a", Provider: "b", Totals: []hubv1.MonthlyTotal{
			{Month: "2028-01", Currency: "EUR", CPUSeconds: "7200", Amount: "0.126"},
			{Month: "2028-02", Currency: "EUR", CPUSeconds: "1200", Amount: "1"},
			{Month: "2028-02", CPUSeconds: "3600", Amount: "0"},
		}},
		{Buyer: `=c,"d"`, Provider: "a", Totals: []hubv1.MonthlyTotal{{Month: "2028-02", Currency: "USD", CPUSeconds: "3600", Amount: "5"}}},
	} {
		totals.AddHistory(&history, now)
	}
	grouping, err := q.check()
	g.Expect(err).NotTo(HaveOccurred())
	return newReport(q.narrow(totals), grouping, now)
}

func tableFor(g Gomega, q query) (lines []string) {
	for line := range strings.Lines(reportFor(g, q).Text(output.Style{})) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestTables(t *testing.T) {
	g := NewWithT(t)
	g.Expect(tableFor(g, query{groupBy: groupNames, buyers: []string{"a"}})).To(HaveExactElements(
		"MONTH BUYER PROVIDER CPU-HOURS AMOUNT CURRENCY",
		"2028-01 a b 2.00 0.13 EUR", "2028-02 a b 1.00 0.00 -", "2028-02 a b 0.33 1.00 EUR",
		"(total) - - 1.00 0.00 -", "(total) - - 2.33 1.13 EUR"))
	g.Expect(tableFor(g, query{groupBy: []string{"provider"}, from: "2028-02"})).To(HaveExactElements(
		"PROVIDER CPU-HOURS AMOUNT CURRENCY", "a 1.00 5.00 USD", "b 1.00 0.00 -", "b 0.33 1.00 EUR"))
	g.Expect(tableFor(g, query{to: "2028-01"})).To(HaveExactElements("CPU-HOURS AMOUNT CURRENCY", "2.00 0.13 EUR"))
	g.Expect(tableFor(g, query{providers: []string{"c"}})).To(HaveExactElements("Nothing was bought."))
}

func TestCSVHasNoTotalsAndNoFormulas(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	g.Expect(reportFor(g, query{groupBy: []string{"buyer"}}).writeCSV(&out)).To(Succeed())
	g.Expect(out.String()).To(Equal("buyer,cpu_hours,amount,currency\n\"'=c,\"\"d\"\"\",1,5,USD\na,1,0,\na,2.333333333,1.126,EUR\n"))
}

func TestJSONHasNumbers(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	g.Expect(output.Encode(&out, output.JSON, reportFor(g, query{groupBy: groupNames, to: "2028-01"}))).To(Succeed())
	g.Expect(out.String()).To(MatchJSON(`{
		"hub": {"running": "", "namespace": ""}, "until": "2028-03-15T00:00:00Z", "keptSince": "2027-02",
		"rows": [{"month": "2028-01", "buyer": "a", "provider": "b", "cpuHours": 2, "amount": 0.126, "currency": "EUR"}],
		"totals": [{"cpuHours": 2, "amount": 0.126, "currency": "EUR"}]}`))
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for want, q := range map[string]query{
		`--from "2028-1" is no month`:     {from: "2028-1"},
		`--to "2028-01-31" is no month`:   {to: "2028-01-31"},
		"--from 2028-02 is after --to":    {from: "2028-02", to: "2028-01"},
		`--group-by "flavor" is unknown:`: {groupBy: []string{"buyer", "flavor"}},
	} {
		NewWithT(t).Expect(q.check()).Error().To(MatchError(HavePrefix(want)))
	}
}
