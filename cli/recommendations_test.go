package cli

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

// withAdvice returns a cluster that has a Recommendation for the Deployment api.
func withAdvice(namespace, status string) *simulatedAPI {
	name := advice.Name(spokev1.RecommendationSpec{
		Rule: "daily", Recommender: spokev1.RecommenderResource, TargetRef: spokev1.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: "api"},
	})
	return newAPI().serve("spoke.hubward.dev/v1alpha1", "Recommendation", true).serve("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", false).serve("apps/v1", "Deployment", true).
		at("/apis/spoke.hubward.dev/v1alpha1/recommendations", answer(fmt.Sprintf(`
apiVersion: spoke.hubward.dev/v1alpha1
kind: RecommendationList
items:
- metadata: {name: %s, namespace: %q}
  spec: {rule: daily, recommender: Resource, targetRef: {apiVersion: apps/v1, kind: Deployment, namespace: %[2]q, name: api}}
  status: %s`, name, namespace, status)))
}

func TestAdviceFromTheHubCountsNamesakesOnEachCluster(t *testing.T) {
	g := NewWithT(t)
	hub := newHub(t, map[string]http.Handler{
		"eu-1": withAdvice("shop", `{action: Patch, saving: {cpu: "2"}}`), "eu-2": withAdvice("shop", `{action: Patch, atRisk: true, saving: {cpu: "-1"}}`),
		"us-1": refuse(http.StatusServiceUnavailable, "offline"),
	})
	g.Expect(hub.run("recommendations --clusters region=eu")).To(And(HaveField("Code", 0),
		HaveField("Out", MatchRegexp(`(?s)^CLUSTER NAMESPACE TARGET .*\neu-1 shop deployment/api .*\neu-2 shop deployment/api .*\nshop 2 2 1 0 2 0 1 0\n$`))))
	g.Expect(hub.run("recommendations --at-risk -o csv")).To(And(fail(2, "No answer from us-1: offline"),
		HaveField("Out", MatchRegexp(`^cluster,group,.*\neu-2,shop,shop,Deployment,api,daily,Resource,Patch,true,.*\n$`))))
}

func TestAdviceChangesSeveralClustersOnlyWithConsent(t *testing.T) {
	g := NewWithT(t)
	const workload = "/apis/apps/v1/namespaces/shop/deployments/api"
	hub := newHub(t, map[string]http.Handler{
		"eu-1": withAdvice("shop", "{action: Patch}").at(workload, refuse(http.StatusForbidden, "not yours")),
		"eu-2": withAdvice("shop", "{action: Patch}").at(workload, refuse(http.StatusServiceUnavailable, "offline")),
		"us-1": withAdvice("bank", "{action: Patch}"),
	})
	g.Expect(hub.run("recommendations apply deployment/api --clusters {} --yes")).To(fail(1, "is in both bank and shop"))
	g.Expect(hub.run("recommendations apply --all --clusters region=eu")).To(And(fail(1, "nothing was changed; --yes"), fail(1, "Apply on 2 clusters at once?")))
	g.Expect(hub.requested()).NotTo(ContainElement(ContainSubstring("/deployments")))
	g.Expect(hub.run("recommendations apply --all --clusters region=eu --yes")).To(And(
		fail(1, "eu-1: deployment shop/api: "), fail(1, "No answer from eu-2: it stopped answering"), fail(1, "1 workload could not be changed, and 1 of 2 clusters did not answer")))
}

func TestAnExportFromTheHubStaysInEachClustersFolder(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	const create = "{action: Create, manifest: 'kind: HorizontalPodAutoscaler'"
	hub := newHub(t, map[string]http.Handler{
		"eu-1": withAdvice("shop", create+"}"), "eu-2": withAdvice("shop", create+"}"),
		"bad-1": withAdvice("../eu-1/bank", create+"}"), "bad-2": withAdvice("shop", create+", bundle: {cluster: eu-1}}"),
	})
	g.Expect(hub.run("recommendations export --clusters {} --dir", dir)).To(And(fail(1, "is not a namespace"), fail(1, `is for the cluster "eu-1"`)))
	g.Expect(dir + "/eu-2/shop/kustomization.yaml").To(BeARegularFile())
	g.Expect(os.ReadDir(dir)).To(HaveLen(2))
	g.Expect(os.ReadDir(dir + "/eu-1")).To(HaveLen(1))
}

func TestALinkThatBreaksLeavesAChangeInDoubt(t *testing.T) {
	for _, broken := range []http.HandlerFunc{
		refuse(http.StatusBadGateway, "the link has closed"),
		func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100") },
	} {
		hub := newHub(t, map[string]http.Handler{"eu-1": withAdvice("shop", "{action: Patch}").at("/apis/apps/v1/namespaces/shop/deployments/api", broken)})
		NewWithT(t).Expect(hub.run("recommendations apply --all --cluster eu-1")).To(fail(1, "may or may not be changed"))
	}
}

func TestAHubThatIsASpokeDoesNotTakeTheFleetsRisksForItsOwn(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	const risky = "{action: Create, atRisk: true, manifest: 'kind: HorizontalPodAutoscaler'}"
	hub, own := newHub(t, map[string]http.Handler{"eu-1": withAdvice("shop", risky)}), withAdvice("bank", risky)
	maps.Copy(hub.kinds, own.kinds)
	maps.Copy(hub.answers, own.answers)
	g.Expect(hub.run("recommendations --at-risk").Out).To(And(ContainSubstring("eu-1 shop"), Not(ContainSubstring("bank"))))
	g.Expect(hub.run("recommendations apply --at-risk")).To(fail(1, "or --spoke for the hub's own"))
	g.Expect(hub.run("recommendations export --at-risk --dir", dir)).To(fail(1, "or --spoke for the hub's own"))
	g.Expect(hub.run("recommendations undo --all --spoke --cluster eu-1")).To(fail(1, "leave out --cluster"))
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
	g.Expect(hub.run("recommendations export --at-risk --spoke --dir", dir).Code).To(BeZero())
	g.Expect(dir + "/bank/kustomization.yaml").To(BeARegularFile())
}
