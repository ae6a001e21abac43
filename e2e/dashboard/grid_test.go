package dashboard_test

import (
	"fmt"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

const (
	rowNames    = "[role=rowheader] b"
	columnNames = "[role=columnheader] span"
)

var _ = Describe("The grid", func() {
	It("has the cells that the hub's status counts", func(ctx SpecContext) {
		p := visit(address, "")
		Eventually(p.state("mirror", "edge")).Should(Equal("Ready"))
		Eventually(p.state("mirror", "far")).Should(Equal("Unreachable"))
		Eventually(p.state("queues", "edge")).Should(Equal("Failed"))
		Eventually(p.state("queues", "far")).Should(Equal("Not placed"))

		Eventually(func(g Gomega) {
			for _, kind := range kinds.All {
				policies, err := kind.ListPolicies(ctx, core.Client)
				g.Expect(err).NotTo(HaveOccurred())
				for _, policy := range policies {
					n := policy.GetPolicyStatus().Clusters
					g.Expect(n).NotTo(BeNil())
					for state, count := range map[string]int32{"Ready": n.Ready, "Progressing": n.Progressing, "Waiting": n.Waiting, "Failed": n.Failed, "Unreachable": n.Unreachable} {
						g.Expect(p.texts(fmt.Sprintf(`[aria-label^="%s on "][aria-label$=": %s"]`, policy.GetName(), state))()).To(HaveLen(int(count)), policy.GetName())
					}
				}
			}
		}).Should(Succeed())
		p.screenshot("fleet")

		By("giving each state a word and a shape of its own")
		Eventually(p.text(cell("queues", "edge"))).Should(Equal("Failed"))
		shapes, err := value[[]string](p, `[...new Set([...document.querySelectorAll('.filters a')].map(e => getComputedStyle(e, '::before').maskImage))]`)()
		Expect(err).NotTo(HaveOccurred())
		Expect(shapes).To(And(HaveLen(5), HaveEach(ContainSubstring(".svg"))))
	})

	It("leads from a red cell to the node and the cause, at an address that survives a reload", func() {
		p := visit(address, "")
		p.click(cell("queues", "edge") + ".Failed")
		for _, reloaded := range []bool{false, true} {
			Eventually(p.texts("#panel .cause")).Should(ConsistOf(And(HavePrefix("Node node-b"), ContainSubstring("kernel.msgmnb"))))
			Eventually(p.text("#panel")).Should(And(ContainSubstring("queues on edge"), ContainSubstring("containerd 1 ready, 1 failed")))
			p.screenshot("cause")
			if !reloaded {
				p.do(chromedp.Reload())
			}
		}

		By("saying likewise why a cluster is offline")
		p.click(`#panel [aria-label=Close]`)
		p.click(`#panel a[href$="cluster=far"]`)
		Eventually(p.texts("#panel .cause")).Should(ConsistOf(ContainSubstring("hubward token create far")))
	})

	It("shows markup in a spoke's message as text", func() {
		p := visit(address, "")
		for _, step := range []struct{ link, title string }{
			{"h1", "Needs attention"},
			{`#panel a[href$="/markup"]`, "TuningPolicy markup"},
			{"#panel .cause a", "TuningPolicy markup on core"},
			{`#panel h2 a[href$="=core"]`, "Cluster core"},
		} {
			p.click(step.link)
			Eventually(p.text("#panel header")).Should(Equal(step.title))
			Eventually(p.text("#panel")).Should(ContainSubstring("<img src=x onerror=alert(1)><b>bold</b>"))
			Expect(p.texts("main img")()).To(BeEmpty())
		}
	})

	It("is narrowed by a search, and by a state", func() {
		p := visit(address, "")
		Eventually(p.texts(rowNames)).Should(Equal([]string{"core", "edge", "far"}))
		p.search("region=EU que")
		Eventually(p.texts(columnNames)).Should(Equal([]string{"queues"}))
		Expect(p.texts(rowNames)()).To(Equal([]string{"edge"}))
		p.do(chromedp.Reload())
		Eventually(value[string](p, `document.getElementById('search').value`)).Should(Equal("region=EU que"))

		p.click("h1")
		p.search("nonsense")
		Eventually(p.text(".empty")).Should(HavePrefix("Nothing matches"))
		p.click(".empty a")
		Eventually(p.texts(rowNames)).Should(HaveLen(3))
		p.click(".filters .Unreachable")
		Eventually(p.texts(rowNames)).Should(Equal([]string{"far"}))
		Expect(p.texts(columnNames)()).To(Equal([]string{"mirror"}))
	})

	It("works by keyboard alone", func() {
		p := visit(address, "")
		Eventually(p.state("queues", "edge")).Should(Equal("Failed"))
		Eventually(func() (string, error) {
			p.press(kb.Tab)
			return value[string](p, `document.activeElement.role ?? ''`)()
		}).Should(Equal("grid"))
		Eventually(p.cursor()).Should(HavePrefix("right-size on core"))

		p.press(kb.End, chromedp.KeyModifiers(chromedp.ModifierCtrl))
		Eventually(p.cursor()).Should(Equal("queues on far: Not placed"))
		p.press(kb.Home + kb.ArrowLeft)
		Eventually(p.cursor()).Should(Equal("far"))
		p.press(kb.PageUp + kb.ArrowDown + kb.End + kb.Enter)
		Eventually(p.text(":focus")).Should(ContainSubstring("Node node-b"))
		p.press(kb.Escape)
		Eventually(p.text("#panel h2")).Should(Equal("Needs attention"))
		Expect(p.cursor()()).To(Equal("queues on edge: Failed"))
	})

	It("follows a change, and keeps the cursor and the rows where they were", func(ctx SpecContext) {
		declare := func(name string) {
			spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"spec": "live"}}}
			Expect(core.Client.Create(ctx, spoke)).To(Succeed())
		}
		DeferCleanup(func(ctx SpecContext) error {
			return core.Client.DeleteAllOf(ctx, &hubv1.Spoke{}, client.MatchingLabels{"spec": "live"})
		})
		for i := range 40 {
			declare(fmt.Sprintf("branch-%02d", i))
		}
		p := visit(address, "")
		Eventually(p.text(".heading p")).Should(HavePrefix("43 clusters"))
		p.search(kb.Enter)
		p.press(kb.End, chromedp.KeyModifiers(chromedp.ModifierCtrl))
		p.press(kb.ArrowUp)
		Eventually(p.cursor()).Should(Equal("queues on edge: Failed"))
		top := value[float64](p, `document.querySelector(%q).getBoundingClientRect().top`, cell("queues", "edge"))
		Eventually(top).Should(BeNumerically("<", 800))
		Eventually(p.texts(rowNames)).ShouldNot(ContainElement("branch-00"), "rows out of view are not drawn")
		before, err := top()
		Expect(err).NotTo(HaveOccurred())

		declare("annex")
		selectNodes := func(ctx SpecContext, selector string) {
			Expect(core.Kubectl(ctx, "patch", "tuningpolicy/queues", "--type=merge", "-p", `{"spec":{"template":{"nodeSelector":`+selector+`}}}`)).Error().NotTo(HaveOccurred())
		}
		DeferCleanup(selectNodes, "null")
		selectNodes(ctx, `{"matchLabels":{"kubernetes.io/hostname":"node-a"}}`)
		Eventually(p.cursor()).Should(Equal("queues on edge: Ready"))
		Eventually(p.text(".heading p")).Should(HavePrefix("44 clusters"))
		Eventually(top).Should(Equal(before))
	})
})
