package deals

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

func second(n int64) time.Time { return time.Unix(n, 0) }

func broken(l *Log) (rules []history.Rule) {
	for _, v := range l.Check() {
		rules = append(rules, v.Rule)
	}
	return rules
}

func TestNoMoreIsSoldThanIsFree(t *testing.T) {
	sale := func(provider, flavor, contract string, cpu, memory int64) Sale {
		return Sale{Provider: provider, Flavor: flavor, Contract: contract, Size: Size{cpu, memory}}
	}
	for name, c := range map[string]struct {
		sales    []Sale
		oversold int
	}{
		"all of it":                   {[]Sale{sale("p", "small", "a", 4, 4), sale("p", "all", "b", 6, 6), sale("q", "all", "c", 10, 10)}, 0},
		"again, once it is back":      {[]Sale{sale("p", "all", "a", 8, 1), sale("p", "all", "a", 0, 0), sale("p", "all", "b", 8, 1)}, 0},
		"what a resize has freed":     {[]Sale{sale("p", "all", "a", 8, 1), sale("p", "all", "a", 2, 1), sale("p", "all", "b", 8, 1)}, 0},
		"through two Flavors":         {[]Sale{sale("p", "small", "a", 4, 1), sale("p", "all", "b", 7, 1)}, 1},
		"too much memory":             {[]Sale{sale("p", "all", "a", 1, 6), sale("p", "all", "b", 1, 6)}, 1},
		"by growing, if only briefly": {[]Sale{sale("p", "all", "a", 5, 1), sale("p", "all", "b", 5, 1), sale("p", "all", "a", 6, 1), sale("p", "all", "a", 5, 1)}, 1},
		"beyond a Flavor's limit":     {[]Sale{sale("p", "small", "a", 3, 1), sale("p", "small", "b", 2, 1), sale("p", "small", "b", 2, 1)}, 1},
	} {
		l := &Log{Free: Size{10, 10}, Limits: map[string]Size{"small": {4, 4}}, Sales: c.sales}
		NewWithT(t).Expect(broken(l)).To(And(HaveLen(c.oversold), Not(ContainElement(Not(Equal(Oversold))))), name)
	}
}

func TestANamespaceGoesOnlyWithItsContract(t *testing.T) {
	type rules = []history.Rule
	deleted := map[string]time.Time{"deleted": second(20)}
	for name, c := range map[string]struct {
		deal Deal
		want rules
	}{
		"it stays":                     {Deal{Solver: "s", HandedOver: second(10), Expiry: second(60)}, nil},
		"it has expired":               {Deal{Solver: "s", HandedOver: second(10), Expiry: second(60), Gone: second(60)}, nil},
		"somebody has ended it":        {Deal{Solver: "s", HandedOver: second(10), Expiry: second(60), Ended: second(20), Gone: second(21)}, nil},
		"its Solver was deleted":       {Deal{Solver: "deleted", HandedOver: second(10), Expiry: second(60), Gone: second(21)}, nil},
		"its buyer never got it":       {Deal{Expiry: second(60), Gone: second(21)}, nil},
		"a second early":               {Deal{Solver: "s", HandedOver: second(10), Expiry: second(60), Gone: second(59)}, rules{Evicted}},
		"before somebody ends it":      {Deal{Solver: "s", HandedOver: second(10), Expiry: second(60), Ended: second(22), Gone: second(21)}, rules{Evicted}},
		"before its Solver is deleted": {Deal{Solver: "deleted", HandedOver: second(10), Expiry: second(60), Gone: second(19)}, rules{Evicted}},
	} {
		NewWithT(t).Expect(broken(&Log{Deals: map[string]*Deal{"a": &c.deal}, Deleted: deleted})).To(Equal(c.want), name)
	}
}

func TestASolverBuysAgainOnlyAfterAnEndOrAMove(t *testing.T) {
	g := NewWithT(t)
	l := &Log{}
	*l.Deal("first") = Deal{Solver: "s", HandedOver: second(10), Expiry: second(60)}
	*l.Deal("after its expiry") = Deal{Solver: "s", HandedOver: second(61), Expiry: second(90)}
	*l.Deal("another's") = Deal{Solver: "t", HandedOver: second(20), Expiry: second(90)}
	*l.Deal("refused") = Deal{}
	g.Expect(broken(l)).To(BeEmpty())
	*l.Deal("meanwhile") = Deal{Solver: "s", HandedOver: second(20), Expiry: second(30)}
	g.Expect(broken(l)).To(ConsistOf(BoughtTwice))
	l.Moved = map[string][]time.Time{"s": {second(21)}}
	g.Expect(broken(l)).To(ConsistOf(BoughtTwice), "the move came later")
	l.Moved = map[string][]time.Time{"s": {second(19)}}
	g.Expect(broken(l)).To(BeEmpty())
}

func TestARestoreOfEtcdExcusesOnlyWhatItLost(t *testing.T) {
	type rules = []history.Rule
	for name, c := range map[string]struct {
		restoredExpiry time.Time
		want           rules
	}{
		"the contract":  {time.Time{}, nil},
		"its extension": {second(30), nil},
		"nothing":       {second(60), rules{Evicted}},
	} {
		l := &Log{}
		*l.Deal("a") = Deal{Solver: "s", HandedOver: second(10), Expiry: second(60)}
		l.Rewind("p", "a", c.restoredExpiry, second(20))
		l.Deal("a").Gone = second(40)
		NewWithT(t).Expect(broken(l)).To(Equal(c.want), name)
	}
}
