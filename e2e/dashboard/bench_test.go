package dashboard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// afterPaint is a script that does something, and ends once the frame that
// shows it has been made. That takes two frames at least.
const afterPaint = `new Promise(done => { %s; requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done, 0, true))) })`

// BenchmarkSimulatedFleet times `hubward ui` in Chromium, on a small fleet and
// then on a large one. The hub and its API server are real.
func BenchmarkSimulatedFleet(b *testing.B) {
	g, ctx := NewWithT(b), b.Context()
	browser, stopBrowser, err := startBrowser()
	g.Expect(err).NotTo(HaveOccurred())
	defer stopBrowser()
	l, err := lab.New(ctx, lab.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer l.Close()
	hub, err := l.StartCluster(ctx, "simulated")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(hub.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())

	s := newSimulation(ctx, g, hub)
	for _, size := range []struct{ clusters, policies int }{{11, 7}, {1000, 100}} {
		name := fmt.Sprintf("%dx%d", size.clusters, size.policies)
		b.Run(name, func(b *testing.B) {
			g := NewWithT(b)
			s.grow(g, size.clusters, size.policies)
			address, stop, err := startUI(l, hub)
			g.Expect(err).NotTo(HaveOccurred())
			defer stop()
			p := openPage(browser, g, address+"#/fleet?policy=tuningpolicy/conntrack&cluster="+simulatedSpoke(6).Name)
			defer p.close()
			g.Eventually(s.agreesWith, 3*time.Minute, 2*time.Second).WithArguments(p).Should(Succeed())
			g.Eventually(p.text("#panel"), time.Minute).Should(ContainSubstring("worker-4"))
			if size.policies < 10 { // The manual's screenshot has room for the panel, and for a word in each cell.
				p.do(chromedp.EmulateViewport(1500, 800))
				g.Eventually(p.text("#grid")).Should(ContainSubstring("Unreachable"))
			}
			p.screenshot(name)
			p.do(chromedp.EmulateViewport(1440, 800))
			p.press(kb.Escape)
			measure(b, s, p)
		})
	}
}

// agreesWith checks the page's count of each state against the hub's.
func (s *simulation) agreesWith(g Gomega, p *page) {
	var sum hubv1.ClusterCount
	for _, kind := range kinds.All {
		policies, err := kind.ListPolicies(s.ctx, s.hub.Client)
		g.Expect(err).NotTo(HaveOccurred())
		for _, policy := range policies {
			n := policy.GetPolicyStatus().Clusters
			g.Expect(n).NotTo(BeNil())
			sum.Failed, sum.Unreachable, sum.Progressing = sum.Failed+n.Failed, sum.Unreachable+n.Unreachable, sum.Progressing+n.Progressing
			sum.Waiting, sum.Ready = sum.Waiting+n.Waiting, sum.Ready+n.Ready
		}
	}
	shown, err := p.text(".filters")()
	g.Expect(strings.ReplaceAll(shown, ",", ""), err).To(Equal(
		fmt.Sprintf("%d failed %d unreachable %d progressing %d waiting %d ready", sum.Failed, sum.Unreachable, sum.Progressing, sum.Waiting, sum.Ready)))
	g.Expect(p.text(".heading p")()).To(HaveSuffix(" %d offline", (s.clusters+offlineEvery-firstOffline-1)/offlineEvery), "the hub has evaluated every Spoke")
}

// pageCPU returns the milliseconds of CPU that the page's thread has spent on
// scripts, style, layout and painting. Other programs hardly change it.
func pageCPU(g Gomega, p *page) float64 {
	result, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	g.Expect(err).NotTo(HaveOccurred())
	i := slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })
	return 1000 * result.Metrics[i].Value
}

func measure(b *testing.B, s *simulation, p *page) {
	_, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: performance.EnableTimeDomainThreadTicks})
	NewWithT(b).Expect(err).NotTo(HaveOccurred())
	run := func(name string, action func(g Gomega, round int)) {
		b.Run(name, func(b *testing.B) {
			g := NewWithT(b)
			g.SetDefaultEventuallyTimeout(time.Minute)
			round, before := 0, pageCPU(g, p)
			for b.Loop() {
				round++
				action(g, round)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(round), "ms/op")
			if name != "load" { // That starts the count afresh.
				b.ReportMetric((pageCPU(g, p)-before)/float64(round), "page-cpu-ms/op")
			}
		})
	}
	painted := func(g Gomega, script string, args ...any) {
		g.Expect(value[bool](p, afterPaint, fmt.Sprintf(script, args...))()).To(BeTrue())
	}
	const search = `search.value = %q; search.dispatchEvent(new Event('input'))`

	run("load", func(g Gomega, _ int) {
		g.Expect(chromedp.Do(p.ctx, chromedp.Reload())).To(Succeed())
		g.Eventually(value[bool](p, `!!document.querySelector('[role=gridcell]')`)).Should(BeTrue())
		painted(g, "")
	})
	run("idle-frame", func(g Gomega, _ int) { painted(g, "") })
	run("arrow-key", func(g Gomega, _ int) {
		painted(g, `grid.focus(); grid.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowDown'}))`)
	})
	run("jump", func(g Gomega, round int) { painted(g, `grid.scrollTo(%d, %d)`, round%3*700, round%20*1200) })
	run("search", func(g Gomega, round int) { painted(g, search, []string{"", "region=eu"}[round%2]) })

	painted(NewWithT(b), search, simulatedSpoke(1).Name+" right-size")
	failing := false
	run("report-to-cell", func(g Gomega, _ int) {
		failing = !failing
		g.Expect(s.report(1, func(h *linkv1.ObjectStatus) {
			if failing && h.GetKey().GetName() == "right-size" {
				h.State = linkv1.State_STATE_FAILED
			}
		})).To(Succeed())
		g.Eventually(p.state("right-size", simulatedSpoke(1).Name)).Should(Equal(map[bool]string{true: "Failed", false: "Ready"}[failing]))
	})
}
