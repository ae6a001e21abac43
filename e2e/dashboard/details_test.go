package dashboard_test

import (
	"fmt"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

const pickingPolicy = `
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: picky}
spec:
  placement:
    clusterNames: [core, far]
    pick: {count: 1}
  template:
    sysctls: {vm.swappiness: "5"}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: MaintenanceWindow
metadata: {name: new-year}
spec:
  clusterSelector: {matchLabels: {region: ap}}
  schedule: 0 3 1 1 *
  duration: 1h
  timeZone: Asia/Tokyo
`

var _ = Describe("The details", func() {
	It("have a policy's picks, and a cluster's nodes and windows", func(ctx SpecContext) {
		DeferCleanup(func(ctx SpecContext) error {
			_, err := core.Kubectl(ctx, "delete", "tuningpolicy/picky", "maintenancewindow/new-year")
			return err
		})
		Expect(core.Apply(ctx, pickingPolicy)).To(Succeed())
		p := visit(address, "#/fleet?policy=tuningpolicy/picky")
		Eventually(p.text("#panel")).Should(MatchRegexp(`Picks 1 of 1 cluster picked\. core Picked`))
		p.screenshot("picks")
		p.click(cell("picky", "far"))
		Eventually(p.text("#panel")).Should(MatchRegexp(`has not picked it\. Picked no: it is ruled out`))
		Expect(p.texts("#panel .command")()).To(ConsistOf(MatchRegexp(`^hubward explain .* --context \S+`)), "far has no object to describe")
		p.click(`#panel h2 a[href$="=far"]`)
		Eventually(p.text("#panel")).Should(MatchRegexp(`hubward token create far --context .*Now (Closed|Open) until .* new-year 0 3 1 1 \* in Asia/Tokyo, for 1h`))
		p.screenshot("windows")
		p.click(`[role=rowheader][title^=edge]`)
		Eventually(p.text("#panel")).Should(MatchRegexp(`Nodes Count 2 Architecture amd64 Allocatable \d+ CPU`))
		Eventually(p.texts("#panel .nodes .item")).Should(HaveExactElements(
			MatchRegexp(`^node-b Failed containerd \S+ Tuning queues: .*kernel.msgmnb`), MatchRegexp(`^node-a Ready containerd \S+$`)))
		p.screenshot("nodes")

		By("saying why a cluster's nodes are not listed")
		p.click(`[role=rowheader][title^=core]`)
		Eventually(p.text("#panel .nodes")).Should(MatchRegexp(`^Access to its nodes is refused the cluster core has not opted in`))
	})

	It("take the focus from a cluster's link, leave the cursor in view on a phone, and close from the search box", func() {
		p := visit(address, "#/market")
		p.do(chromedp.EmulateViewport(360, 640))
		p.click(`td a[href$="=edge"]`)
		Eventually(p.text("#panel:focus h2")).Should(Equal("edge"))
		p.search(kb.Enter)
		p.press(kb.End, chromedp.KeyModifiers(chromedp.ModifierCtrl))
		Eventually(p.cursor()).Should(Equal("queues on far: Not placed"))
		Eventually(value[bool](p, `(e => (box => document.elementFromPoint(box.x + box.width/2, box.bottom - 2) === e)(e.getBoundingClientRect()))(document.querySelector('[id^=cursor]'))`)).Should(BeTrue())
		p.screenshot("sheet-phone")

		typed := value[string](p, `document.getElementById('search').value`)
		p.search("edge")
		Eventually(p.texts(rowNames)).Should(Equal([]string{"edge"}))
		p.press(kb.Escape)
		Eventually(p.text("#panel h2")).Should(Equal("Needs attention"))
		Expect(typed()).To(Equal("edge"))
		p.search(kb.Escape)
		Eventually(typed).Should(BeEmpty())
		Expect(value[string](p, `document.activeElement.id`)()).To(Equal("grid"))
	})
})

var _ = Describe("Sixty long names", func() {
	It("read differently, on a desktop and on a phone", func(ctx SpecContext) {
		for _, stage := range []string{"production", "preproduction"} {
			for _, region := range []string{"frankfurt", "lisbon", "warsaw"} {
				for i := range 10 {
					Create(ctx, blank, &hubv1.Spoke{ObjectMeta: Named(fmt.Sprintf("acme-retail-%s-europe-%s-store-%02d-kubernetes", stage, region, i))})
				}
			}
		}
		own, _ := ui(blank)
		p := visit(own, "")
		for _, width := range []int64{1440, 360} {
			p.do(chromedp.EmulateViewport(width, 4800))
			Eventually(value[int](p, `new Set([...document.querySelectorAll(%q)].filter(e => e.scrollWidth <= e.clientWidth).map(e => e.innerText)).size`, rowNames)).Should(Equal(60), "at %d px", width)
			p.do(chromedp.EmulateViewport(width, 800))
			p.screenshot(fmt.Sprint("names-", width))
		}
	})
})

// These call the page's modules with data of their own.
var _ = Describe("The page's logic", Ordered, func() {
	var p *page
	BeforeAll(func() {
		p = visit(address, "")
		Eventually(p.text(".indicator")).Should(Equal("Live"))
	})

	DescribeTable("narrows the grid", func(query, want string) {
		Expect(value[string](p, `import('./search.js').then(({sliceOf}) => {
			const clusters = [{name: 'edge-1', labels: {region: 'eu', role: 'tuning-lab'}}, {name: 'edge-2', labels: {'example.com/region': 'eu-west'}}];
			const policies = [['Tuning', 'fix-edge-2'], ['Registry', 'mirror']].map(([kind, name]) => ({id: kind + 'policy/' + name, kind: kind + 'Policy', delivers: kind, name, cells: 'RR'}));
			const {rows, columns} = sliceOf({clusters, policies}, %q);
			return rows.map(row => clusters[row].name) + ' ' + columns.map(({name}) => name);
		})`, query)()).To(Equal(want))
	},
		Entry("by a label's whole value", "region=eu", "edge-1 fix-edge-2,mirror"),
		Entry("by a label without its prefix", "region=eu-west", "edge-2 fix-edge-2,mirror"),
		Entry("by a label's key", "role=", "edge-1 fix-edge-2,mirror"),
		Entry("by a cluster that is in a policy's name", "edge-2", "edge-2 fix-edge-2,mirror"),
		Entry("by a kind that is in a label", "tuning", "edge-1,edge-2 fix-edge-2"),
		Entry("by both", "edge-1 mir", "edge-1 mirror"),
	)

	It("adds up only the savings that match, and counts no offer of an offline cluster", func() {
		const drawn = `Promise.all([import('./dom.js'), import('./views/%[1]s.js')]).then(([{h, patch}, views]) => {
			const amounts = cores => ({cores, memory: 0, storage: 0, loadBalancers: 0});
			const saved = (cluster, cores) => ({cluster, free: amounts(cores), add: amounts(0), targets: 1, changes: 1, atRisk: 0});
			const element = document.createElement('div');
			patch(element, h('div', {}, views.%[1]sView({
				health: {policyKinds: ['RecommendationPolicy'], shell: {}},
				clusters: [{name: 'a', labels: {region: 'eu'}}, {name: 'b'}, {name: 'c', offline: {reason: 'Disconnected'}}],
				savings: [{policy: 'p', clusters: [saved('a', 2), saved('b', 5)], largest: [], leftOut: [{cluster: 'c', reason: 'Disconnected'}]}],
				offers: [{provider: 'a', flavor: 'f'}, {provider: 'c', flavor: 'f'}], contracts: [],
			}, {q: %[2]q})));
			return element.textContent;
		})`
		Expect(value[string](p, drawn, "savings", "")()).To(MatchRegexp("CPU to free7 cores.*Not countedcDisconnected"))
		Expect(value[string](p, drawn, "savings", "region=eu")()).To(ContainSubstring("CPU to free2 cores"))
		Expect(value[string](p, drawn, "market", "")()).To(HavePrefix("Market1 offer "))
	})

	It("tells a tenant what is hidden from them, and not that there is none", func() {
		const drawn = `Promise.all([import('./dom.js'), import('./views/%[1]s.js')]).then(([{h, patch}, views]) => {
			const element = document.createElement('div');
			patch(element, h('div', {}, views.%[1]sView({health: {policyKinds: [], shell: {tenant: ' --namespace shop'}}, clusters: [], policies: [], offers: [], contracts: []}, {})));
			return element.textContent;
		})`
		Expect(value[string](p, drawn, "fleet")()).To(ContainSubstring("No cluster is granted to your namespace"))
		Expect(value[string](p, drawn, "market")()).To(MatchRegexp("^Market0 active contractsOffersNot visible to you.*Your namespace has no contract"))
	})

	It("keeps the long names of buyers whole, and in view on a phone", func() {
		own := visit(address, "#/costs")
		own.do(chromedp.EmulateViewport(360, 640))
		Eventually(own.text(".indicator")).Should(Equal("Live"))
		Expect(value[[]string](own, `Promise.all([import('./dom.js'), import('./views/costs.js')]).then(([{h, patch}, {costsView}]) => {
			const rows = [1, 2].map(n => ({month: '2030-01', buyer: 'acme-retail-production-europe-frankfurt-store-0' + n, provider: 'core', cpuHours: n, amount: n, currency: 'EUR'}));
			const element = document.body.appendChild(document.createElement('main'));
			patch(element, h('main', {class: 'costs'}, costsView({costs: {months: ['2029-12', '2030-01'], rows}}, {})));
			const shown = [...element.querySelectorAll('.label, td div')].filter(e => e.textContent.startsWith('acme'));
			return shown.map(e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= 360 ? 'whole' : 'cut');
		})`)()).To(HaveEach("whole"))
	})

	It("gives a message the browser's time zone, and only the hub's commands the hub's context", func() {
		Expect(chromedp.Call(p.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})).Error().NotTo(HaveOccurred())
		p.do(chromedp.Reload())
		Eventually(p.text(".indicator")).Should(Equal("Live"))
		message := func(text string) (string, error) {
			return value[string](p, `import('./commands.js').then(({message}) => message(%q))`, text)()
		}
		Expect(message("it soaks until 2030-01-02T01:30:00Z; so")).To(MatchRegexp(`until .*2030.* 10:30.*(GMT\+9|JST); so$`))
		Expect(message("confirm with: kubectl annotate --overwrite tuningpolicy/a b=1; so")).To(MatchRegexp(`b=1 --context \S+.*; so$`))
		Expect(value[string](p, `Promise.all([import('./live.js'), import('./commands.js')]).then(([{live}, {onHub}]) => {
			const was = live.fleet;
			live.fleet = {...was, health: {shell: {hub: ' --context hub', hubNamespace: ' --hub-namespace fleet'}}};
			const line = onHub('hubward token create far');
			live.fleet = was;
			return line;
		})`)()).To(Equal("hubward token create far --namespace fleet --context hub"))
		Expect(message("see: kubectl get nodestates")).To(Equal("see: kubectl get nodestates"))
	})
})
