package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/costs"
)

// hub has the Contracts of two clusters, as gateways would write them, and a clock. Every CPU
// costs 1 EUR an hour.
type hub struct {
	now       time.Time
	contracts map[string]*hubv1.Contract
	history   hubv1.ContractHistorySpec

	leaderless bool
}

func newHub() *hub {
	return &hub{now: time.Date(2028, time.January, 10, 0, 0, 0, 0, time.UTC), contracts: map[string]*hubv1.Contract{}}
}

func (h *hub) reconcile() {
	if h.leaderless {
		return
	}
	var contracts []hubv1.Contract
	for _, name := range slices.Sorted(maps.Keys(h.contracts)) {
		contracts = append(contracts, *h.contracts[name])
	}
	update(&h.history, contracts, h.now)
}

// wait lets some hours pass. The leader looks before and after.
func (h *hub) wait(hours int) {
	h.reconcile()
	h.now = h.now.Add(time.Duration(hours) * time.Hour)
	h.reconcile()
}

func (h *hub) in(hours int) *metav1.Time {
	return new(metav1.NewTime(h.now.Add(time.Duration(hours) * time.Hour)))
}

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// ask makes a Contract that its provider has not answered.
func (h *hub) ask(name string, cpu int64, hours int) *hubv1.Contract {
	c := &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: *h.in(0)}}
	c.Spec.Buyer, c.Spec.Provider, c.Spec.Resources, c.Spec.PurchasedAt, c.Spec.ExpiresAt = "a", "b", cpus(cpu), h.in(0), *h.in(hours)
	c.Spec.Price = &spokev1.Price{Amount: "1", Currency: "EUR", Period: metav1.Duration{Duration: time.Hour}}
	c.Status.Phase, h.contracts[name] = spokev1.ContractPending, c
	return c
}

// accept grants what a Contract asks for.
func (h *hub) accept(c *hubv1.Contract) *hubv1.Contract {
	c.Status.Grant = spokev1.Grant{Phase: spokev1.ContractActive, Resources: c.Spec.Resources, ExpiresAt: c.Spec.ExpiresAt.DeepCopy(), Namespace: "bought"}
	c.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, LastTransitionTime: *h.in(0)}}
	return c
}

func (h *hub) buy(cpu int64, hours int) *hubv1.Contract {
	return h.accept(h.ask("burst", cpu, hours))
}

func (h *hub) resize(c *hubv1.Contract, cpu int64) {
	c.Spec.Resources = cpus(cpu)
	h.accept(c)
}

func (h *hub) end(c *hubv1.Contract, phase spokev1.ContractPhase) {
	c.Status.Phase, c.Status.EndedAt = phase, h.in(0)
	c.Status.Conditions = []metav1.Condition{{Type: "Ready", LastTransitionTime: *h.in(0)}}
}

// finalize lets a Contract go, once the leader has seen it.
func (h *hub) finalize(c *hubv1.Contract) {
	c.DeletionTimestamp = h.in(0)
	h.reconcile()
	delete(h.contracts, c.Name)
}

// rewrite makes a Contract again, with no status, as its buyer or a restore does.
func (h *hub) rewrite(c *hubv1.Contract) *hubv1.Contract {
	h.contracts[c.Name] = &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: c.Name, CreationTimestamp: *h.in(0)}, Spec: *c.Spec.DeepCopy()}
	return h.contracts[c.Name]
}

// buyBriefly has some contracts of one CPU run for an hour each, in turn.
func (h *hub) buyBriefly(count int) {
	for range count {
		c := h.accept(h.ask(fmt.Sprint("brief-", h.now.Unix()), 1, 24))
		h.wait(1)
		h.finalize(c)
	}
}

// cost returns the CPU-hours of each month, which must equal the euros.
func (h *hub) cost(g Gomega) string {
	totals := costs.Totals{}
	totals.AddHistory(&h.history, h.now)
	var months []string
	for _, key := range totals.Keys() {
		hours := costs.Decimal(totals[key].CPUHours(), 9)
		g.Expect(costs.Decimal(&totals[key].Amount, 9) + key.Currency).To(Equal(hours + "EUR"))
		months = append(months, key.Month+"="+hours)
	}
	return strings.Join(months, " ")
}

func TestWhatAContractCosts(t *testing.T) {
	for _, c := range []struct {
		name, want string
		play       func(h *hub)
	}{
		{"one that runs counts until now", "2028-01=20", func(h *hub) {
			h.buy(2, 24)
			h.wait(10)
		}},
		{"one that is overdue counts until its expiry", "2028-01=48", func(h *hub) {
			h.buy(2, 24)
			h.wait(100)
		}},
		{"one that is extended counts on, into the next month", "2028-01=1056 2028-02=144", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(10)
			c.Spec.ExpiresAt = *h.in(590)
			h.accept(c)
			h.wait(1000)
		}},
		{"an extension or a size that was only asked for does not count", "2028-01=48", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(10)
			c.Spec.ExpiresAt, c.Spec.Resources = *h.in(100), cpus(30)
			h.wait(100)
		}},
		{"one that was ended outlasts its Contract", "2028-01=20", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(10)
			h.end(c, spokev1.ContractEnded)
			h.wait(1)
			h.finalize(c)
			h.wait(100)
		}},
		{"one that was deleted by hand ends then", "2028-01=20", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(10)
			h.finalize(c)
			h.wait(100)
		}},
		{"each size counts for its own time", "2028-01=23", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(1)
			h.resize(c, 8)
			h.wait(2)
			h.resize(c, 1)
			h.wait(5)
			h.end(c, spokev1.ContractEnded)
			h.wait(100)
		}},
		{"a resize is not dated back to an older problem", "2028-01=18", func(h *hub) {
			c := h.buy(2, 24)
			c.Status.Conditions[0].Status = metav1.ConditionFalse
			h.wait(5)
			c.Status.Resources = cpus(8)
			h.wait(1)
		}},
		{"a provider that states no size has accepted the first", "2028-01=20", func(h *hub) {
			c := h.buy(2, 24)
			c.Status.Resources = nil
			h.wait(5)
			c.Spec.Resources = cpus(30)
			h.wait(5)
		}},
		{"a hold counts from its purchase", "2028-01=10", func(h *hub) {
			c := h.ask("burst", 2, 24)
			c.Spec.PurchasedAt, c.Status.Phase = nil, spokev1.ContractHeld
			h.wait(1)
			c.Spec.PurchasedAt = h.in(0)
			h.accept(c)
			h.wait(5)
		}},
		{"a hold, a refusal and a purchase that was never accepted cost nothing", "", func(h *hub) {
			held, refused, late := h.ask("held", 2, 24), h.ask("refused", 2, 24), h.ask("late", 2, 24)
			held.Spec.PurchasedAt, held.Status.Phase, late.Status.Phase = nil, spokev1.ContractHeld, spokev1.ContractHeld
			h.wait(1)
			h.end(held, spokev1.ContractEnded)
			h.end(refused, spokev1.ContractRefused)
			h.end(late, spokev1.ContractEnded)
			h.wait(1)
		}},
		{"a leader that comes late sees a whole contract", "2028-01=20", func(h *hub) {
			h.leaderless = true
			c := h.buy(2, 24)
			h.wait(10)
			h.end(c, spokev1.ContractEnded)
			h.wait(100)
			h.leaderless = false
			h.finalize(c)
		}},
		{"a leader that comes late dates a resize back", "2028-01=34", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(1)
			h.leaderless = true
			h.resize(c, 8)
			h.wait(3)
			h.leaderless = false
			h.wait(1)
		}},
		{"one that expired while the hub was down ends at its expiry", "2028-01=48", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(100)
			h.end(c, spokev1.ContractEnded)
			h.wait(1)
		}},
		{"one that is lost runs until its expiry", "2028-01=48", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(1)
			delete(h.contracts, c.Name)
			h.wait(100)
		}},
		{"one that is lost and written again counts once", "2028-01=20", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(1)
			delete(h.contracts, c.Name)
			h.wait(2)
			c = h.rewrite(c)
			h.wait(3)
			h.accept(c)
			h.wait(4)
		}},
		{"one that seemed over and is written again has no gap", "2028-01=20", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(1)
			h.finalize(c)
			h.wait(2)
			h.accept(h.rewrite(c))
			h.wait(7)
		}},
		{"a cache that is behind does not open one that is over", "2028-01=2", func(h *hub) {
			c := h.buy(2, 24)
			stale := c.DeepCopy()
			h.wait(1)
			h.finalize(c)
			h.contracts[c.Name] = stale
			h.wait(7)
		}},
		{"one that a backup lacks counts from its purchase", "2028-01=20", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(3)
			h.history = hubv1.ContractHistorySpec{}
			h.accept(h.rewrite(c))
			h.wait(7)
		}},
		{"one that a backup has as ended does not end again", "2028-01=6", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(3)
			h.end(c, spokev1.ContractEnded)
			h.wait(1)
			c = h.rewrite(c)
			h.wait(1)
			h.end(c, spokev1.ContractRefused)
			h.wait(1)
		}},
		{"one that expired before a restore ends at its expiry", "2028-01=48", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(100)
			h.end(h.rewrite(c), spokev1.ContractRefused)
			h.wait(1)
		}},
		{"one that is only in the totals is not counted again", "2028-01=198", func(h *hub) {
			c := h.buy(2, 24)
			h.wait(1)
			delete(h.contracts, c.Name)
			h.wait(23)
			h.buyBriefly(150)
			h.accept(h.rewrite(c))
			h.wait(1)
		}},
		{"many contracts", "2028-01=528 2028-02=172", func(h *hub) { h.buyBriefly(700) }},
		{"many sizes", "2028-01=792 2028-02=258", func(h *hub) {
			c := h.buy(1, 2000)
			for i := range int64(700) {
				h.resize(c, 1+i%2)
				h.wait(1)
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, h := NewWithT(t), newHub()
			c.play(h)
			h.reconcile()
			g.Expect(h.cost(g)).To(Equal(c.want))
			g.Expect(len(h.history.Periods)).To(BeNumerically("<=", maxPastPeriods+len(h.contracts)))
		})
	}
}

func TestTimeAloneWritesNothing(t *testing.T) {
	g, h := NewWithT(t), newHub()
	h.buyBriefly(150)
	h.buy(2, 87600)
	h.reconcile()
	before := h.history.DeepCopy()
	for range 52 {
		h.wait(7 * 24)
		g.Expect(equality.Semantic.DeepEqual(before, &h.history)).To(BeTrue(), "it has changed by %s", h.now)
	}
}

func TestAMonthGoesThirteenMonthsAfterItsEnd(t *testing.T) {
	g, h := NewWithT(t), newHub()
	h.buyBriefly(600)
	h.now = time.Date(2029, time.February, 28, 23, 0, 0, 0, time.UTC)
	h.reconcile()
	g.Expect(h.cost(g)).To(Equal("2028-01=528 2028-02=72"))
	h.wait(1)
	g.Expect(h.cost(g)).To(Equal("2028-02=72"))
	g.Expect(h.history.Totals).To(BeEmpty())
	g.Expect(h.history.Periods).To(HaveLen(72))
	h.wait(31 * 24)
	g.Expect(h.history.Periods).To(BeEmpty())
}

func TestAFullHistoryFitsAnObject(t *testing.T) {
	h := newHub()
	h.buyBriefly(200)
	for i := range 1000 { // A buyer may have no more.
		h.accept(h.ask(fmt.Sprintf("%055d", i), 1000, 24)).Spec.Price.Amount = "999999999.999999999"
	}
	h.reconcile()
	data, err := json.Marshal(h.history)
	NewWithT(t).Expect(len(data), err).To(BeNumerically("<", 300<<10))
}
