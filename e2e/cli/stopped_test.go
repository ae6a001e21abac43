package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

const viewer = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: viewer}
rules: [{apiGroups: [hub.hubward.dev], resources: ["*"], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: viewer}
subjects: [{kind: User, name: viewer}]`

// The cluster is a hub and its own spoke, and is of no use afterwards.
var _ = Describe("A hub that stops", Ordered, func() {
	const noReplica = "no replica of the hub is running in hubward-system"
	var (
		lone   *lab.Cluster
		policy = &hubv1.TuningPolicy{ObjectMeta: Named("lonely")}
	)
	words := func(line string) []string { return append(strings.Fields(line), "--kubeconfig", lone.Kubeconfig) }
	ask := func(ctx context.Context, line string) result { return hubward(ctx, "", words(line)...) }
	start := func(ctx context.Context, line string) *gexec.Session {
		session, err := gexec.Start(command(ctx, theLab.Binary("hubward"), words(line)...), GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { session.Kill() })
		return session
	}
	kubectl := func(ctx context.Context, line string) {
		GinkgoHelper()
		Expect(lone.Kubectl(ctx, strings.Fields(line)...)).Error().NotTo(HaveOccurred())
	}
	expectEveryCommandToSaySo := func(ctx context.Context) {
		GinkgoHelper()
		Expect(ask(ctx, "status")).To(And(exit(0, noReplica, `lone +Unknown +\?/1`, `lonely +Unknown +\?/1 .*HubNotRunning`), Not(exit(0, "True"))))
		Expect(ask(ctx, "describe spoke lone")).To(exit(0, noReplica, `Connected: +Unknown`, `tuningpolicy/lonely +Unknown`))
		Expect(ask(ctx, "explain lonely --cluster lone")).To(exit(0, noReplica, `Standing: +Unknown`, `The hub: +is not running`))
		Expect(ask(ctx, "recommendations -o csv")).To(exit(0, noReplica))
		Expect(ask(ctx, "contracts -o csv")).To(exit(0, noReplica))
		Expect(ask(ctx, "rollout status tuningpolicy/lonely")).To(And(exit(1, noReplica), Not(exit(1, "rolled out"))))
		Expect(ask(ctx, "rollout history tuningpolicy/lonely").Err).To(ContainSubstring(noReplica))
		Expect(ask(ctx, "doctor")).To(And(exit(1, `failed +hub/controller +`+noReplica), Not(exit(1, `ok +hub/spokes`))))
		Expect(ask(ctx, "doctor --hub-kubeconfig "+lone.Kubeconfig)).To(exit(1, `failed +spoke/connection +`+noReplica))
		for _, line := range []string{"status", "describe spoke lone", "explain lonely --cluster lone", "recommendations", "contracts", "prune", "rollout status tuningpolicy/lonely"} {
			Expect(decode[struct{ Hub struct{ Running string } }](ask(ctx, line+" -o json")).Hub.Running).To(Equal("False"), line)
		}
		diff := command(ctx, theLab.Binary("hubward"), words("diff -f -")...)
		diff.Stdin = strings.NewReader(tuning("proposed", "{clusterNames: [lone]}"))
		Expect(run(diff)).To(exit(1, noReplica, "gain: lone"))
	}

	BeforeAll(func(ctx SpecContext) {
		clusters, err := theLab.StartClusters(ctx, "lone")
		Expect(err).NotTo(HaveOccurred())
		lone = clusters[0]
		Expect(lone.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
		Expect(lone.Join(ctx, lone, nil, nil)).To(Succeed())
		Expect(lone.Apply(ctx, viewer)).To(Succeed())
		for _, spec := range []string{tuning("lonely", "{clusterNames: [lone]}"), strings.Replace(tuning("lonely", "{clusterNames: [lone]}"), "524288", "65536", 1)} {
			Expect(lone.Apply(ctx, spec)).To(Succeed())
			Expect(ask(ctx, "rollout status tuningpolicy/lonely")).To(exit(0))
		}
	})

	It("raises no alarm while it runs, even for a user who may not check", func(ctx SpecContext) {
		Expect(ask(ctx, "status")).To(And(exit(0, `lone +True`), HaveField("Err", BeEmpty()), Not(exit(0, "Warning"))))
		Expect(ask(ctx, "status --as viewer")).To(And(exit(0, `lone +True`, "Assuming that the hub is running"), Not(exit(0, "no replica"))))
		Expect(ask(ctx, "rollout status tuningpolicy/lonely --as viewer")).To(And(exit(0), HaveField("Err", BeEmpty())))
	})

	It("is noticed by a watch when its pods crash, and is waited for", func(ctx SpecContext) {
		watch := start(ctx, "status --watch")
		Eventually(watch).Should(gbytes.Say(`lone +True`))
		lone.Hub().Stop()
		Eventually(watch).Should(gbytes.Say(noReplica + ": none renews its Lease"))
		waiting := start(ctx, "rollout status tuningpolicy/lonely")
		Eventually(waiting.Err).Should(gbytes.Say(noReplica))
		Expect(lone.Hub().Start(ctx)).To(Succeed())
		Eventually(waiting).Should(gexec.Exit(0))
		Eventually(watch).Should(gbytes.Say(`lone +True`))
	})

	It("is named by every command once it is scaled to zero, and is not cleaned up", func(ctx SpecContext) {
		kubectl(ctx, "-n hubward-system scale deployment/hubward-hub --replicas 0")
		Eventually(ctx, ask).WithArguments("status").Should(exit(0, "scaled to zero"))
		expectEveryCommandToSaySo(ctx)
		Expect(ask(ctx, "rollout undo tuningpolicy/lonely")).To(exit(1, noReplica, "has not acted on it"))
		Expect(ask(ctx, "join lone --timeout 2s --hub-kubeconfig "+lone.Kubeconfig+" --context lone")).To(exit(1, "has not connected: "+noReplica))
		Expect(ask(ctx, "cleanup hub")).To(exit(1, "still installed"))
	})

	It("is named by every command once its namespace is deleted, whatever lies in another", func(ctx SpecContext) {
		plant(ctx, lone, lab.HubNamespace, "configmap/hubward-hub", "serviceaccount/hubward-hub", "leases", "controllerrevisions")
		kubectl(ctx, "delete namespace hubward-system")
		expectEveryCommandToSaySo(ctx)
	})

	It("holds up no deletion after hubward cleanup hub", func(ctx SpecContext) {
		Expect(lone.Client.Delete(ctx, policy)).To(Succeed())
		Expect(Get(ctx, lone, policy).Finalizers).NotTo(BeEmpty())
		cleaned := ask(ctx, "cleanup hub")
		Expect(cleaned).To(exit(0, "Removed 1 finalizer"))
		Expect(Fetch(lone, policy)(ctx)).To(BeNil())

		By("removing its rights as it says")
		_, advice, _ := strings.Cut(cleaned.Err, ": kubectl ")
		kubectl(ctx, advice)
		Expect(lone.Kubectl(ctx, "get", "clusterrole,clusterrolebinding", "hubward-hub", "--ignore-not-found")).To(BeEmpty())
	})

	It("has a sibling in a spoke whose namespace is deleted, which hubward cleanup spoke mends", func(ctx SpecContext) {
		Expect(lone.Apply(ctx, `{apiVersion: spoke.hubward.dev/v1alpha1, kind: Function, metadata: {name: held}, spec: {className: a.B,
  python: {py: a.py, pyLocation: "function://public/default/a@v1"}, input: {topics: [in]}, pulsar: {pulsarConfig: absent}}}`)).To(Succeed())
		kubectl(ctx, "wait functions.spoke.hubward.dev/held --for jsonpath={.metadata.finalizers[0]} --timeout 2m")
		Expect(ask(ctx, "cleanup spoke")).To(exit(1, "still installed"))

		plant(ctx, lone, lab.SpokeNamespace, "configmap/hubward-spoke", "serviceaccount/hubward-spoke")
		kubectl(ctx, "delete namespace hubward-spoke")
		Expect(ask(ctx, "doctor")).To(exit(1, `failed +cluster/chart +neither`))
		kubectl(ctx, "delete functions.spoke.hubward.dev/held --wait=false")
		Expect(ask(ctx, "cleanup spoke")).To(exit(0, "Removed 1 finalizer"))
		Expect(lone.Kubectl(ctx, "get", "functions.spoke.hubward.dev", "-o", "name")).To(BeEmpty())
		Expect(Fetch(lone, &corev1.ConfigMap{ObjectMeta: In("default", "hubward-spoke")})(ctx)).NotTo(BeNil())
	})
})
