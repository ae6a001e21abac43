package charts_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// These specs act in the group system:masters, so that only admission can refuse.

var _ = Describe("An agent", Ordered, func() {
	writeStatus := func(ctx context.Context, node string, extra map[string][]string) error {
		config := rest.CopyConfig(cluster.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: lab.AgentUser, Groups: []string{"system:masters"}, Extra: extra}
		agent, err := client.New(config, client.Options{Scheme: cluster.Client.Scheme()})
		if err != nil {
			return err
		}
		state := &spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: node}}
		return agent.Status().Patch(ctx, state, client.RawPatch(types.MergePatchType, []byte(`{"status": {"observedGeneration": 1}}`)))
	}
	onNodeA := map[string][]string{"authentication.kubernetes.io/node-name": {"node-a"}}

	BeforeAll(func(ctx SpecContext) {
		for _, name := range []string{"node-a", "node-b"} {
			Expect(cluster.Client.Create(ctx, &spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
		}
	})

	It("may write its own node's state and no other", func(ctx SpecContext) {
		Eventually(writeStatus).WithArguments(ctx, "node-b", onNodeA).Should(MatchError(ContainSubstring("the agent of node node-a may write only its own")))
		Expect(writeStatus(ctx, "node-a", onNodeA)).To(Succeed())
	})

	It("may write none with a token that names no node", func(ctx SpecContext) {
		for _, extra := range []map[string][]string{nil, {"other": {"node-a"}}} {
			Expect(writeStatus(ctx, "node-a", extra)).To(MatchError(ContainSubstring("not bound to a node")))
		}
	})
})

var _ = Describe("The spoke", Ordered, func() {
	asSpoke := []string{"--as", lab.SpokeUser, "--as-group", "system:masters"}

	BeforeAll(func(ctx SpecContext) {
		Expect(cluster.Kubectl(ctx, "create", "namespace", lab.AgentNamespace)).Error().NotTo(HaveOccurred())
	})

	DescribeTable("may write what is named hubward-node only in the agent's namespace",
		func(ctx SpecContext, apiVersion, kind string) {
			in := func(namespace string) string {
				return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: hubward-node, namespace: %s}", apiVersion, kind, namespace)
			}
			Eventually(func() error { return try(ctx, in("kube-system"), asSpoke...) }).Should(MatchError(ContainSubstring("only in the namespace hubward-node")))
			Expect(try(ctx, in(lab.AgentNamespace), asSpoke...)).To(Succeed())
			Expect(try(ctx, in("kube-system"))).To(Succeed(), "others are not held to it")
		},
		Entry("a Secret", "v1", "Secret"),
		Entry("a ServiceAccount", "v1", "ServiceAccount"),
		Entry("a Role", "rbac.authorization.k8s.io/v1", "Role"),
	)

	It("may use its rights for lending only in a namespace that it lends", func(ctx SpecContext) {
		Expect(cluster.Apply(ctx, "apiVersion: v1\nkind: Namespace\nmetadata: {name: hubward-sold, labels: {hubward.dev/allocation: sold}}")).To(Succeed())
		const account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: hubward-buyer, namespace: %s}"
		refused := MatchError(ContainSubstring("only for a namespace that it lends"))
		Eventually(func() error { return try(ctx, fmt.Sprintf(account, "kube-system"), asSpoke...) }).Should(refused)
		Eventually(func() error { return try(ctx, fmt.Sprintf(account, "hubward-sold"), asSpoke...) }).Should(Succeed())
		Expect(cluster.Kubectl(ctx, append(asSpoke, "label", "namespace", "default", "hubward.dev/allocation=mine")...)).Error().To(refused)
		Expect(cluster.Kubectl(ctx, append(asSpoke, "delete", "namespace", lab.SpokeNamespace, "--dry-run=server")...)).Error().To(refused)
	})

	It("may write the cluster-scoped objects of that name", func(ctx SpecContext) {
		Expect(try(ctx, "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: hubward-node}", asSpoke...)).To(Succeed())
		Expect(cluster.Kubectl(ctx, append(asSpoke, "label", "namespace", lab.AgentNamespace, "a=b")...)).Error().NotTo(HaveOccurred())
	})

	It("may patch Nodes only when there is a start-up taint to lift", func(ctx SpecContext) {
		mayPatch := func() string {
			answer, _ := cluster.Kubectl(ctx, "auth", "can-i", "patch", "nodes", "--as", lab.SpokeUser) // "no" is an exit code too.
			return answer
		}
		Expect(mayPatch()).To(HavePrefix("no"))
		Expect(cluster.InstallSpoke(ctx, lab.Values{"nodeAgent.startupTaint": "example.com/unconfigured"})).To(Succeed())
		Eventually(mayPatch).Should(Equal("yes\n"))
	})
})
