package dashboard_test

import (
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/costs"
)

const stagedPolicy = `
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: watches}
spec:
  placement: {clusterNames: [core, edge]}
  template:
    retries: 0
    sysctls: {%s: "65536"}
  rollout:
    onFailure: Rollback
    stages:
      - name: canary
        clusterSelector: {matchLabels: {region: eu}}
      - name: production
        requireApproval: true
`

// generatedHistories grow by the same step in each of the last 13 months.
func generatedHistories() (histories []*hubv1.ContractHistory) {
	for _, step := range []struct {
		buyer, provider, currency string
		hours, amount             int
	}{{"frankfurt-batch-processing", "warsaw", "EUR", 600, 30}, {"lisbon", "madrid", "EUR", 200, 10}, {"lisbon", "ohio", "USD", 100, 5}} {
		history := &hubv1.ContractHistory{ObjectMeta: Named(costs.HistoryName(step.buyer, step.provider))}
		history.Spec.Buyer, history.Spec.Provider = step.buyer, step.provider
		month := costs.Horizon(time.Now())
		for n := 1; n <= costs.KeptMonths; n++ {
			month = costs.NextMonth(month)
			history.Spec.Totals = append(history.Spec.Totals, hubv1.MonthlyTotal{
				Month: costs.MonthOf(month), Currency: step.currency, CPUSeconds: fmt.Sprint(n * step.hours * 3600), Amount: fmt.Sprint(n * step.amount),
			})
		}
		histories = append(histories, history)
	}
	return histories
}

var _ = Describe("The other views", func() {
	It("follow a rollout through its stages, and back", func(ctx SpecContext) {
		p := visit(address, "#/rollouts")
		Eventually(p.text(".empty")).Should(HavePrefix("No policy has stages"))
		DeferCleanup(func(ctx SpecContext) error {
			_, err := core.Kubectl(ctx, "delete", "tuningpolicy/watches")
			return err
		})
		Expect(core.Apply(ctx, fmt.Sprintf(stagedPolicy, "fs.inotify.max_user_watches"))).To(Succeed())
		Eventually(p.texts(".rollout li")).Should(HaveExactElements(
			MatchRegexp(`^canary ?Passed 1 cluster · region=eu 1 ready edge$`),
			MatchRegexp(`^production ?Awaiting approval 1 cluster · needs approval 1 waiting core$`)))
		Expect(p.text(".rollout .command")()).To(MatchRegexp(`^hubward rollout approve tuningpolicy/watches .*--stage production --context \S+`))
		p.screenshot("rollout")

		Expect(core.Hubward(ctx, "rollout", "approve", "tuningpolicy/watches")).Error().NotTo(HaveOccurred())
		Eventually(p.text(".rollout .badge")).Should(Equal("Complete"))
		Eventually(p.text(".rollout li:last-child .rules")).Should(MatchRegexp(`approved by \S+, `))

		Expect(core.Apply(ctx, fmt.Sprintf(stagedPolicy, "fs.inotify.no_such_key"))).To(Succeed())
		Eventually(p.text(".rollout .badge")).Should(Equal("Rolled back"))
		Expect(p.texts(".rollout h3 small")()).To(Equal([]string{"Stopped here", "Not begun"}))
		p.do(chromedp.EmulateViewport(360, 800))
		Eventually(value[bool](p, `(e => e.scrollWidth <= e.clientWidth)(document.querySelector('.rollout ol'))`)).Should(BeTrue())
		p.screenshot("rolled-back-phone")
		p.do(chromedp.EmulateViewport(1440, 800))
		p.click(".rollout .cause a")
		Eventually(p.text("#panel")).Should(MatchRegexp("watches on edge.*Why the rollout stopped Node node-.*no_such_key"))
		Eventually(p.text("#panel")).Should(ContainSubstring("failed here. The cluster is ready again on the last good revision"))
		Expect(p.text(":focus h2")()).To(Equal("watches on edge"))
		Eventually(p.state("watches", "edge")).Should(Equal("Failed"))
		Eventually(p.state("watches", "core")).Should(Equal("Stable"))
		Expect(p.text(".filters .Stable")()).To(Equal("1 stable"))
		p.screenshot("stable")
		Expect(core.Hubward(ctx, "status")).To(MatchRegexp(`tuningpolicy/watches +False +2/2 on \w+ +3/3 +RolledBack`))
	})

	It("list offers and contracts", func() {
		p := visit(address, "")
		p.click(`nav a[href="#/market"]`)
		Eventually(p.texts("[aria-label=Contracts] tbody tr")).Should(ContainElement(MatchRegexp(`^core .* edge spare 2 CPU, 4Gi memory.* Active .* 0.03 EUR / 1h$`)))
		Eventually(p.texts("[aria-label=Offers] tbody tr")).Should(ConsistOf(HavePrefix("edge spare amd64 4 CPU, 12Gi memory")))
		p.screenshot("market")
		p.search("active")
		Eventually(p.text("section[aria-label=Offers]")).Should(HavePrefix("Nothing matches"))
		Expect(p.texts("[aria-label=Contracts] tbody tr")()).To(HaveLen(1))
	})

	It("chart what was bought, with a card for each currency", func(ctx SpecContext) {
		p := visit(address, "#/costs")
		By("having the hub record the fleet's own contract")
		Eventually(p.texts("tbody tr"), 2*time.Minute).Should(ContainElement(MatchRegexp(`^\w+ \d+ core edge 0\.\d\d 0\.\d\d EUR$`)))

		By("adding generated histories to a hub of their own")
		for _, history := range generatedHistories() {
			Create(ctx, blank, history)
		}
		own, _ := ui(blank)
		p = visit(own, "#/costs")
		Eventually(p.texts("article h2")).Should(HaveExactElements("EUR", "USD", "CPU-hours"))
		Expect(p.texts(`[aria-label=EUR] [aria-label="By buyer"] li`)()).To(HaveExactElements("frankfurt-batch-processing 2,730.00", "lisbon 910.00"))
		Expect(p.texts(`[aria-label=USD] [aria-label="By provider"] li`)()).To(HaveExactElements("ohio 455.00"))
		Expect(p.text(`[aria-label=CPU-hours] .figures > :last-child`)()).To(HavePrefix("In all 81,900.00"))
		Expect(value[float64](p, `(([a, b]) => a.offsetWidth / b.offsetWidth)(document.querySelectorAll('[aria-label="By buyer"] i'))`)()).To(BeNumerically("~", 3, 0.1))
		p.screenshot("costs")

		p.do(chromedp.EmulateViewport(360, 1400))
		Expect(value[int](p, `document.documentElement.scrollWidth`)()).To(BeNumerically("<=", 360))
		p.screenshot("costs-phone")
		p.search("ohio")
		Eventually(p.texts("article h2")).Should(HaveExactElements("USD", "CPU-hours"))
	})

	It("chart the savings that the policy's status has", func(ctx SpecContext) {
		p := visit(address, "#/savings")
		Eventually(p.texts(".figures > div")).Should(HaveExactElements(
			MatchRegexp(`^CPU to free 1\.\d+ cores and 0\.\d+ cores to add`), MatchRegexp(`^Memory to free 3\.\d+ GiB and \d+ MiB to add`),
			"Targets to change 2 of 2 looked at", HavePrefix("At risk 1")))
		Expect(p.texts("figure li")()).To(HaveExactElements(MatchRegexp(`^edge add 0\.\d+ cores 1\.\d+ cores$`), MatchRegexp(`^edge add \d+ MiB 3\.\d+ GiB$`)))
		Expect(value[float64](p, `document.querySelector('i.free').offsetWidth / document.querySelector('i.add').offsetWidth`)()).To(BeNumerically("~", 6, 3))
		Expect(p.texts("tbody tr")()).To(ContainElement(HavePrefix("default/idle Deployment edge Resource")))
		p.screenshot("savings")

		By("leading to the names of the workloads at risk, which the hub's totals have too")
		Expect(p.text(".at-risk .command")()).To(HavePrefix("hubward recommendations --at-risk --rule right-size --context "))
		Expect(core.Hubward(ctx, "recommendations", "--at-risk", "--rule", "right-size", "--cluster", "edge")).To(And(MatchRegexp(`\nedge +default +deployment/busy .*AT RISK`), Not(ContainSubstring("idle"))))
		Expect(core.Hubward(ctx, "recommendations")).To(MatchRegexp(`\nAT RISK .*\ndeployment default/busy +edge +right-size +Resource +\S.*\n$`))

		By("finding a workload, and a label")
		p.search("idle")
		Eventually(p.texts(".figures > div")).Should(HaveExactElements(MatchRegexp(`^CPU to free 1\.\d+ cores for 1 workload`), HavePrefix("Memory to free")))
		p.press(kb.Escape)
		p.search("region=eu")
		Eventually(p.texts("figure li")).Should(HaveLen(2))
		p.press("-west")
		Eventually(p.text(".empty")).Should(HavePrefix("Nothing matches"))
	})

	It("follow the system into dark mode, and remember a choice against it", func() {
		const light, dark = "rgb(246, 247, 249)", "rgb(14, 16, 21)"
		own, _ := ui(core) // Its port has a storage of its own.
		p := visit(own, "")
		background := value[string](p, `getComputedStyle(document.body).backgroundColor`)
		Eventually(p.state("queues", "edge")).Should(Equal("Failed"))
		Expect(background()).To(Equal(light))
		p.prefer("dark")
		Eventually(background).Should(Equal(dark))
		p.screenshot("dark")

		p.click(`[aria-label="Dark mode"][aria-pressed=true]`)
		Eventually(background).Should(Equal(light))
		p.do(chromedp.Reload())
		Eventually(background).Should(Equal(light))
	})

	It("fit a phone", func() {
		p := visit(address, "")
		p.do(chromedp.EmulateViewport(360, 700))
		for view, content := range map[string]string{"fleet": "#grid", "market": "table", "savings": "figure"} {
			p.click(`nav a[href="#/` + view + `"]`)
			Eventually(p.texts("main." + view + " " + content)).ShouldNot(BeEmpty())
			Expect(value[int](p, `document.documentElement.scrollWidth`)()).To(BeNumerically("<=", 360), view)
			Expect(value[[]string](p, `[...document.querySelectorAll('td, td *, figure *')].filter(e => e.getBoundingClientRect().right > 360).map(e => e.innerText)`)()).To(BeEmpty(), view)
			p.screenshot(view + "-phone")
		}
	})

	It("show nothing as ready or connected while no replica of the hub runs", func(ctx SpecContext) {
		spoke := &hubv1.Spoke{ObjectMeta: Named("forgotten")}
		Create(ctx, blank, spoke)
		spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: metav1.ConditionTrue, Reason: "Streaming", LastTransitionTime: metav1.Now()}}
		Expect(blank.Client.Status().Update(ctx, spoke)).To(Succeed())
		policy := &hubv1.TuningPolicy{ObjectMeta: Named("stale")}
		policy.Spec.Placement.ClusterNames, policy.Spec.Template.Sysctls = []string{spoke.Name}, map[string]spokev1.SysctlValue{"vm.swappiness": "1"}
		Create(ctx, blank, policy)

		own, _ := ui(blank)
		p := visit(own, "#/fleet?cluster=forgotten")
		Eventually(p.text("#panel .badge")).Should(Equal("Connection unknown"))
		Eventually(p.text("#panel .nodes")).Should(MatchRegexp(`^Access to clusters is off .*access.enabled=true in both charts`))
		Eventually(p.state("stale", "forgotten")).Should(Equal("Unknown"))
	})

	It("say what to do next on an empty hub", func() {
		empty, _ := ui(blank)
		p := visit(empty, "")
		Eventually(p.text(".empty")).Should(MatchRegexp("^No cluster has joined yet.*hubward "))
		Eventually(p.text(".notices")).Should(HavePrefix("No replica of the hub is running in hubward-system."))
		p.screenshot("empty")
		for view, titles := range map[string][]string{
			"rollouts": {"No policy has stages"}, "market": {"No cluster offers capacity", "Nothing has been bought"}, "costs": {"No costs yet"}, "savings": {"No advice yet"},
		} {
			p.click(`nav a[href="#/` + view + `"]`)
			Eventually(p.texts(".empty h2")).Should(Equal(titles))
		}
	})
})
