package costs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func at(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

// period takes a price such as "0.03 EUR 1h", or "".
func period(cpu, price, from, until string) hubv1.ContractPeriod {
	p := hubv1.ContractPeriod{CPU: resource.MustParse(cpu), From: metav1.NewTime(at(from)), Until: metav1.NewTime(at(until))}
	if words := strings.Fields(price); len(words) > 0 {
		every, _ := time.ParseDuration(words[2])
		p.Price = &spokev1.Price{Amount: words[0], Currency: words[1], Period: metav1.Duration{Duration: every}}
	}
	return p
}

func history(buyer, provider string, periods ...hubv1.ContractPeriod) *hubv1.ContractHistory {
	return &hubv1.ContractHistory{
		ObjectMeta: metav1.ObjectMeta{Name: HistoryName(buyer, provider)},
		Spec:       hubv1.ContractHistorySpec{Buyer: buyer, Provider: provider, Periods: periods},
	}
}

func lines(totals Totals) (all []string) {
	for _, key := range totals.Keys() {
		line := fmt.Sprint(key.Month, " ", key.Buyer, " ", key.Provider, " ", Decimal(totals[key].CPUHours(), 9), "h ", Decimal(&totals[key].Amount, 9), " ", key.Currency)
		all = append(all, strings.Join(strings.Fields(line), " "))
	}
	return all
}

func TestWhatPeriodsCost(t *testing.T) {
	type periods = []hubv1.ContractPeriod
	for name, c := range map[string]struct {
		periods periods
		want    []string
	}{
		"a day": {
			periods{period("2", "0.03 EUR 1h", "2028-01-10T00:00:00Z", "2028-01-11T00:00:00Z")},
			[]string{"2028-01 48h 1.44 EUR"},
		},
		"over a new year and a leap February": {
			periods{period("500m", "0.72 EUR 24h", "2027-12-31T22:00:00Z", "2028-03-01T04:00:00Z")},
			[]string{"2027-12 1h 0.03 EUR", "2028-01 372h 11.16 EUR", "2028-02 348h 10.44 EUR", "2028-03 2h 0.06 EUR"},
		},
		"months are in UTC": {
			periods{period("1", "1 EUR 1h", "2028-02-01T00:00:00+02:00", "2028-02-01T02:00:00+02:00")},
			[]string{"2028-01 2h 2 EUR"},
		},
		"a running contract counts until now": {
			periods{period("4", "1 EUR 1h", "2028-03-15T09:00:00Z", "2029-01-01T00:00:00Z")},
			[]string{"2028-03 12h 12 EUR"},
		},
		"what has not begun, or took no time, has no row": {
			periods{period("4", "1 EUR 1h", "2028-03-15T12:00:01Z", "2029-01-01T00:00:00Z"), period("4", "", "2028-01-01T00:00:00Z", "2028-01-01T00:00:00Z")},
			nil,
		},
		"currencies stay apart, and what is free has hours": {
			periods{
				period("1", "1 USD 1h", "2028-01-01T00:00:00Z", "2028-01-01T01:00:00Z"), period("1", "2 EUR 1h", "2028-01-01T00:00:00Z", "2028-01-01T01:00:00Z"),
				period("3", "", "2028-01-01T00:00:00Z", "2028-01-01T01:00:00Z"),
			},
			[]string{"2028-01 3h 0", "2028-01 1h 2 EUR", "2028-01 1h 1 USD"},
		},
		"the oldest month is whole": {
			periods{period("1", "", "1970-01-01T00:00:01Z", "2027-03-01T00:00:00Z")},
			[]string{"2027-02 672h 0"},
		},
		"the largest price loses no digit": {
			periods{period("1000", "999999999.999999999 EUR 1s", "2028-01-01T00:00:00Z", "2028-01-01T01:00:00Z")},
			[]string{"2028-01 1000h 3599999999999999.9964 EUR"},
		},
	} {
		totals := Of([]*hubv1.ContractHistory{history("a", "b", c.periods...)}, at("2028-03-15T12:00:00Z"))
		NewWithT(t).Expect(lines(totals.By(Grouping{Month: true}))).To(Equal(c.want), name)
	}
}

func TestHistoriesAreAddedUp(t *testing.T) {
	g := NewWithT(t)
	hour := func(price string) hubv1.ContractPeriod {
		return period("1", price, "2028-01-01T00:00:00Z", "2028-01-01T01:00:00Z")
	}
	summed := history("a", "b", hour("0.1 EUR 1h"))
	summed.Spec.Totals = []hubv1.MonthlyTotal{
		{Month: "2027-01", Currency: "EUR", CPUSeconds: "3600", Amount: "1000"},
		{Month: "2028-01", Currency: "EUR", CPUSeconds: "1800", Amount: "0.2"},
	}
	copied := summed.DeepCopy()
	copied.Name += "-copy"
	totals := Of([]*hubv1.ContractHistory{summed, copied, history("a", "c", hour("5 USD 1h")), history("c", "b", hour("1 EUR 1h"))}, at("2028-03-15T12:00:00Z"))

	g.Expect(lines(totals)).To(HaveExactElements("2028-01 a b 1.5h 0.3 EUR", "2028-01 a c 1h 5 USD", "2028-01 c b 1h 1 EUR"))
	g.Expect(lines(totals.By(Grouping{Provider: true}))).To(HaveExactElements("b 2.5h 1.3 EUR", "c 1h 5 USD"))
	g.Expect(lines(totals.By(Grouping{Buyer: true}))).To(HaveExactElements("a 1.5h 0.3 EUR", "a 1h 5 USD", "c 1h 1 EUR"))
}
