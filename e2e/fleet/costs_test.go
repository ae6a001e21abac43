package fleet_test

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/costs"
)

var _ = Describe("Costs: the hub's history", func() {
	history := &hubv1.ContractHistory{ObjectMeta: Named(costs.HistoryName("eu", "us"))}
	periodsOf := func(bought spokev1.Purchase) func(context.Context) ([]hubv1.ContractPeriod, error) {
		return func(ctx context.Context) ([]hubv1.ContractPeriod, error) {
			h, err := Fetch(hub, history)(ctx)
			if h == nil {
				return nil, err
			}
			return slices.DeleteFunc(h.Spec.Periods, func(p hubv1.ContractPeriod) bool { return p.Contract != bought.Contract }), err
		}
	}
	isOpen := HaveField("Open", true)

	It("follows a contract through a resize, its loss and its deletion, and a viewer can total it", func(ctx SpecContext) {
		// No other spec has this currency. A CPU costs one of it a second.
		f := flavor("costly")
		f.Spec.Price = &spokev1.Price{Amount: "3600", Currency: "XTS"}
		offer(ctx, us, f)
		held := Create(ctx, eu, reservation(ctx, "held", "cpu=1 memory=1Gi"))
		Eventually(ctx, Fetch(eu, held)).Should(inPhase(spokev1.ContractHeld))
		s := buy(ctx, solver("costly", "cpu=1 memory=1Gi"))
		bought, purchasedAt := s.Status.Purchase, Get(ctx, eu, reservationOf(s)).Status.PurchasedAt
		Eventually(ctx, periodsOf(bought)).Should(ConsistOf(And(isOpen, HaveField("From", *purchasedAt), HaveField("Until", *bought.ExpiresAt))))

		By("writing nothing while it runs")
		Consistently(ctx, Fetch(hub, history), 2*time.Second).Should(Have("ResourceVersion", Get(ctx, hub, history).ResourceVersion))

		By("resizing it")
		edited := time.Now().Truncate(time.Second)
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Request = amounts("cpu=3 memory=1Gi") })
		Eventually(ctx, periodsOf(bought)).Should(HaveExactElements(Not(isOpen), And(isOpen, HaveField("From.Time", BeTemporally(">=", edited)))))

		By("losing the Contract while the hub is down")
		lost := Get(ctx, hub, contractOf(bought))
		stop(hub.Hub())
		Edit(ctx, hub, lost, func(c *hubv1.Contract) { c.Finalizers = nil })
		Remove(ctx, hub, lost)
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, lost)).Should(beReady())

		By("deleting it by hand while its end cannot be recorded")
		allow := Refuse(ctx, hub, lab.HubUser, admissionv1.Update, "contracthistories", history.Name)
		Expect(hub.Client.Delete(ctx, contractOf(bought))).To(Succeed())
		deleted := Get(ctx, hub, contractOf(bought))
		Eventually(ctx, eventsOf(hub, deleted)).Should(ContainElement("WriteFailed"))
		Expect(Fetch(hub, deleted)(ctx)).NotTo(BeNil())
		allow(ctx)
		Eventually(ctx, Fetch(hub, deleted)).Should(BeNil())
		periods, err := periodsOf(bought)(ctx)
		Expect(periods, err).To(HaveExactElements(Not(isOpen), And(Not(isOpen), HaveField("Until", *deleted.DeletionTimestamp))))

		By("totalling it")
		Expect(hub.Hubward(ctx, "contracts", "--as", "accountant")).Error().To(MatchError(ContainSubstring("you may not list contracthistories")))
		Create(ctx, hub, &rbacv1.ClusterRoleBinding{
			ObjectMeta: Named("accountant"),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "hubward-viewer"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "accountant"}},
		})
		type row struct {
			Buyer, Provider, Currency string
			Amount                    float64
		}
		resizedAt := periods[1].From.Time
		seconds := resizedAt.Sub(purchasedAt.Time) + 3*deleted.DeletionTimestamp.Sub(resizedAt)
		Eventually(func() ([]row, error) {
			var report struct{ Rows []row }
			out, err := hub.Hubward(ctx, "contracts", "--as", "accountant", "--group-by", "buyer,provider", "-o", "json")
			if err == nil {
				err = json.Unmarshal([]byte(out), &report)
			}
			return report.Rows, err
		}).Should(ContainElement(row{"eu", "us", "XTS", seconds.Seconds()}))
	})
})
