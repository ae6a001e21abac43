//go:build real

package recommendations_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/usage"
)

// hang answers nothing until the caller gives up.
func hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

var _ = Describe("A run", func() {
	DescribeTable("keeps the Recommendations, orphans too, and says why, while Prometheus", func(ctx SpecContext, failure middleware, ready string) {
		deploy(ctx, "api", 1)
		gone := deploy(ctx, "api-gateway", 1)
		r := runRule(ctx, "")
		Expect(edge.Client.Delete(ctx, gone)).To(Succeed())

		heal := interfere(failure)
		r.request(ctx)
		Eventually(ctx, r.ready).Should(MatchRegexp(ready))
		Expect(r.on(ctx, "api")).To(And(advise("210m 220Mi"), HaveField("RunNumber", int64(1)), HaveField("Error", ContainSubstring("Prometheus"))))
		Expect(r.on(ctx, "api-gateway")).To(advise("2010m 2200Mi"))
		Expect(r.status(ctx).Savings.Targets).To(BeEquivalentTo(2))

		heal()
		r.await(ctx, 2)
		Expect(r.recommendations(ctx)).To(ConsistOf(HaveField("Status", And(advise("210m 220Mi"), HaveField("RunNumber", int64(2)), HaveField("Error", "")))))
	},
		Entry("is down", middleware(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }), "^False PrometheusFailed"),
		Entry("refuses the credentials", middleware(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusUnauthorized) }),
			"^False PrometheusFailed.*401.*credentials"),
		Entry("answers in part (simulated, as Thanos does)", middleware(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			fmt.Fprint(w, `{"status": "success", "warnings": ["store-2 is unreachable"], "data": {"resultType": "matrix", "result": []}}`)
		}), "^False PartialAnswer.*store-2 is unreachable"),
	)

	It("resumes after a restart, and counts nothing twice", func(ctx SpecContext) {
		for i := range manyWorkloads {
			create(ctx, usage.Deployment("many", fmt.Sprint("app", i), 1, "1", "1Gi"))
		}
		var queries atomic.Int32
		heal := interfere(func(w http.ResponseWriter, r *http.Request, prometheus http.Handler) {
			if queries.Add(1) > 3 { // The first batch's.
				hang(w, r, nil)
			}
			prometheus.ServeHTTP(w, r)
		})
		r := startRule(ctx, "{namespaceSelector: {matchNames: [many]}, concurrency: 1}")
		Eventually(ctx, r.status).Should(HaveField("Run", And(Not(BeNil()), HaveField("Progress", "36/60"))))
		before := r.recommendations(ctx)

		edge.Spoke().Stop()
		heal()
		Expect(edge.Spoke().Start(ctx)).To(Succeed())
		r.await(ctx, 1)
		Expect(r.recommendations(ctx)).To(And(HaveLen(manyWorkloads), ContainElements(before)))
		status := r.status(ctx)
		Expect(status.Run.Progress).To(Equal("60/60"))
		Expect(status.Savings.Free.Cpu().MilliValue()).To(BeEquivalentTo(manyWorkloads * 790))
	})

	It("gives way at once to an edit, and holds up no other rule, while it hangs", func(ctx SpecContext) {
		deploy(ctx, "api", 1)
		deploy(ctx, "api-gateway", 1)
		var hung atomic.Bool
		interfere(func(w http.ResponseWriter, r *http.Request, prometheus http.Handler) {
			if !hung.Swap(true) {
				hang(w, r, nil)
			}
			prometheus.ServeHTTP(w, r)
		})
		r := startRule(ctx, "")
		Eventually(hung.Load).Should(BeTrue())
		runRule(ctx, "")

		edit(ctx, r.RecommendationRule, func() { r.Spec.ResourceSelectors[0].Name = "api" })
		r.await(ctx, 2)
		Expect(r.recommendations(ctx)).To(ConsistOf(HaveField("Spec.TargetRef.Name", "api")))
	})
})

var _ = Describe("A RecommendationPolicy", func() {
	It("has the totals, counts a workload's alternatives once, and prints in money", func(ctx SpecContext) {
		deploy(ctx, "api", 4)
		deploy(ctx, "api-gateway", 1)
		deploy(ctx, "young", 1)
		apply(ctx, "recommendationpolicy/right-size", `
apiVersion: hub.hubward.dev/v1alpha1
kind: RecommendationPolicy
metadata: {name: right-size}
spec:
  placement: {clusterSelector: {}}
  template:
    resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
    namespaceSelector: {any: true}
    recommenders: [{name: Resource}, {name: Replicas}]`)
		// Hubward's own Deployments are in namespaces that the cluster does not accept.
		Eventually(ctx, func(ctx context.Context) string {
			return field(ctx, "recommendationpolicy/right-size", ".status.savings")
		}).Should(MatchJSON(`{
			"targets": 3, "changes": 2, "atRisk": 1, "withoutData": 1, "clustersWithoutData": 0,
			"free": {"cpu": "3160m", "memory": "3216Mi"}, "add": {"cpu": "1010m", "memory": "1176Mi"},
			"largest": [{"cluster": "edge", "kind": "Deployment", "namespace": "shop", "name": "api", "recommender": "Resource", "free": {"cpu": "3160m", "memory": "3216Mi"}}]}`))

		Expect(hubward(ctx, "-o", "csv", "--cpu-price", "10")).To(HaveSuffix("\nright-size,edge,3,2,1,1,3.16,3.141,1.01,1.148,0,0,21.50,\n"))
		Expect(hubward(ctx)).To(MatchRegexp(`deployment shop/api +edge +right-size +Resource +3.16 +3.141`))
		list := must(hubward(ctx, "--spoke", "--rule", "right-size"))
		Expect(strings.Count(list, "deployment/")).To(Equal(6))
		Expect(list).To(ContainSubstring("AT RISK: app: cpu 1 to 2010m, memory 1Gi to 2200Mi"))

		must(edge.Kubectl(ctx, "delete", "recommendationpolicy/right-size"))
		r := rule{&spokev1.RecommendationRule{}, edge}
		r.Name = "right-size"
		Eventually(ctx, r.recommendations).Should(BeEmpty())
	})
})
