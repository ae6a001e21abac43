package access_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
	"github.com/hubward/hubward/internal/advice"
)

// ask runs hubward on the hub, and returns its output, then its notes, then its exit code.
func ask(line string, more ...string) func(context.Context) string {
	return func(ctx context.Context) string {
		var notes strings.Builder
		cmd := hub.Command(ctx, theLab.Binary("hubward"), append(strings.Fields(line), more...)...)
		cmd.Stderr = &notes
		out, _ := cmd.Output() // The exit code is returned.
		result := fmt.Sprintf("%s%sexit %d", out, &notes, cmd.ProcessState.ExitCode())
		GinkgoWriter.Printf("$ hubward %s\n%s\n", line, result)
		return result
	}
}

var _ = Describe("A question to the fleet", func() {
	// After another spec's outage, each replica of the hub learns on its own that edge is back.
	BeforeEach(func(ctx SpecContext) {
		Eventually(ctx, ask("get pod shell -o name")).MustPassRepeatedly(4).Should(MatchRegexp(`^edge\tpod/shell\n.* has not opted in`))
	})

	It("gets the clusters' own tables and objects, and names a cluster that has not opted in", func(ctx SpecContext) {
		Expect(ask("get po shell -o wide")(ctx)).To(MatchRegexp(
			`^CLUSTER +NAME +READY +STATUS .* NODE .*\nedge +shell +\S+ +Running .*\nNo answer from provider: .* has not opted in.*\nError: 1 of 2 clusters did not answer\nexit 2$`))
		Expect(ask("get deploy,pods -A --cluster edge --field-selector metadata.name=hubward-spoke")(ctx)).To(MatchRegexp(`\nedge +hubward-spoke +deployment.apps/hubward-spoke +\d/\d .*\nexit 0$`))
		Expect(ask("get pod/shell --cluster edge -o jsonpath={.spec.nodeName}")(ctx)).To(Equal("edge\tshell\nexit 0"))
		Expect(ask("get pods --cluster edge -o yaml")(ctx)).To(MatchRegexp(`(?s)\n  kind: Pod\n.*from-cluster: edge\n`))
		Expect(ask("get spokes --cluster edge")(ctx)).To(HaveSuffix("no cluster that answered has the kind spokes\nexit 1"))
		Expect(ask("get pods --cluster typo,misprint")(ctx)).To(MatchRegexp(`(?s)^No answer from misprint, typo: the hub has no cluster "CLUSTER".*exit 1$`))
	})

	It("takes a tenant's clusters from their view, and leaves the last word to both sides' RBAC", func(ctx SpecContext) {
		bind := func(cluster *lab.Cluster, user, role string) {
			Create(ctx, cluster, &rbacv1.RoleBinding{
				ObjectMeta: In("default", "asking"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
			})
		}
		grant(ctx, "tenant", "edge", "get")
		bind(edge, "hubward:tenant", "cluster-admin")
		Eventually(ctx, ask("get pods --as tenant --cluster edge -o name")).Should(Equal("edge\tpod/shell\nexit 0"))
		Expect(ask("get pods --as tenant")(ctx)).To(HaveSuffix("or name the clusters with --cluster\nexit 1"))
		bind(hub, "tenant", "hubward-tenant")
		Eventually(ctx, ask("get pods --as tenant -o name")).Should(MatchRegexp(`(?s)^edge\tpod/shell\nNo answer from provider: .*"clusters/proxy".*exit 2$`))
		Expect(ask("nodes --as tenant --cluster edge")(ctx)).To(MatchRegexp(`(?s)"hubward:tenant" cannot list resource "nodes".*access.bindings.*exit 1$`))
	})

	It("finds the nodes on which a profile has set a value, and doubts one whose agent has stopped", func(ctx SpecContext) {
		asked := map[string]string{"asked": "true"}
		Expect(edge.AddNodes(ctx, lab.Node{Name: "tuned", Labels: map[string]string{"asked": "true", "role": "database"}}, lab.Node{Name: "bare", Runtime: lab.Docker, Labels: asked})).To(Succeed())
		DeferCleanup(func(ctx SpecContext) {
			Remove(ctx, edge, &corev1.Node{ObjectMeta: Named("tuned")})
			Remove(ctx, edge, &corev1.Node{ObjectMeta: Named("bare")})
		})
		Expect(edge.Apply(ctx, `
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: asked}
spec:
  nodeSelector: {matchLabels: {role: database}}
  profiles: [{name: database, data: "[sysctl]\nvm.swappiness=7"}]
  recommend: [{profile: database, priority: 10}]`)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { Remove(ctx, edge, &spokev1.Tuning{ObjectMeta: Named("asked")}) })

		question := ask("nodes --cluster edge -l asked=true --sysctl vm.swappiness=7")
		Eventually(ctx, question).Should(MatchRegexp(
			`\nedge +tuned +True +containerd +database +Ready +7 +-\n\n.*\nvm.swappiness +edge/bare +no Tuning has set it.*\n\nOf 2 nodes: 1 matching, 0 not matching, 1 unknown.\nexit 0$`))
		Eventually(ctx, ask("nodes --cluster edge -l asked=true")).Should(MatchRegexp(`\nedge +bare +True +docker +- +Unmanaged `))

		edge.Agent("tuned").Stop()
		Eventually(ctx, question).Should(MatchRegexp(`edge/tuned +the agent last read "7", but the node's agent is not running\n`))
		Expect(edge.Agent("tuned").Start(ctx)).To(Succeed())
	})

	// The Recommendation is written by hand, because this lab has no Prometheus.
	It("names a workload at risk, and exports, applies and undoes its advice", func(ctx SpecContext) {
		workload := usage.Deployment("default", "short", 0, "100m", "64Mi")
		Expect(edge.Client.Create(ctx, workload, usage.ByHand)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { Remove(ctx, edge, workload) })
		values := func(cpu string) spokev1.Values {
			requests := usage.Deployment("default", "short", 0, cpu, "64Mi").Spec.Template.Spec.Containers[0].Resources.Requests
			return spokev1.Values{Containers: []spokev1.ContainerValues{{Name: "app", Requests: requests}}}
		}
		spec := spokev1.RecommendationSpec{Rule: "by-hand", Recommender: spokev1.RecommenderResource, TargetRef: advice.RefOf("apps/v1", "Deployment", workload)}
		Create(ctx, edge, &spokev1.Recommendation{ObjectMeta: In("default", advice.Name(spec)), Spec: spec, Status: spokev1.RecommendationStatus{Advice: spokev1.Advice{
			Action: spokev1.ActionPatch, AtRisk: true, Current: values("100m"), Advised: values("300m"),
			Patch: &spokev1.Patch{Target: spec.TargetRef, Type: advice.StrategicPatch, Data: "{}"},
		}}})
		cpu := func() string {
			return Get(ctx, edge, workload).Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String()
		}

		Expect(ask("recommendations --at-risk")(ctx)).To(MatchRegexp(`(?s)\nedge +default +deployment/short .* AT RISK: .*No answer from provider.*exit 2$`))
		dir := GinkgoT().TempDir()
		Expect(ask("recommendations export --cluster edge --dir", dir)(ctx)).To(HaveSuffix("exit 0"))
		Expect(filepath.Join(dir, "edge", "default", "kustomization.yaml")).To(BeARegularFile())
		Expect(ask("recommendations apply --at-risk --cluster edge --dry-run")(ctx)).To(HaveSuffix("(dry run)\nexit 0"))
		Expect(cpu()).To(Equal("100m"))
		Expect(ask("recommendations apply deployment/short --clusters {}")(ctx)).To(MatchRegexp(`(?s)^edge: deployment default/short: .*300m.*No answer from provider.*exit 2$`))
		Expect(cpu()).To(Equal("300m"))
		Expect(ask("recommendations undo --all --cluster edge")(ctx)).To(MatchRegexp(`^edge: deployment default/short: undone by hand.*\nexit 0$`))
		Expect(cpu()).To(Equal("100m"))
	})
})
