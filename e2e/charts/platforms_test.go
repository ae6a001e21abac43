package charts_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

// Before 3.4, Argo CD waits for ever for a hook that has no namespace, and at first also for one that has no health.
var _ = Describe("The post-delete hook, whose template both charts share,", func() {
	It("is only a pod, and its rights outlast the chart", func(ctx SpecContext) {
		history, err := cluster.History(lab.HubRelease)
		Expect(err).NotTo(HaveOccurred())
		Expect(history[len(history)-1].Hooks).To(ConsistOf(
			And(HaveField("Kind", "Pod"), HaveField("Name", "hubward-hub-cleanup")), HaveField("Name", "hubward-hub-test")))
		Expect(cluster.Kubectl(ctx, "get", "serviceaccount,clusterrole,clusterrolebinding", "hubward-hub-cleanup", "--namespace", lab.HubNamespace,
			`--output=jsonpath={..annotations.helm\.sh/resource-policy}`)).To(Equal("keep keep keep"))
	})
})

var _ = Describe("What holds users' data", func() {
	It("is kept by Helm, Argo CD and Flux", func(ctx SpecContext) {
		const marks = `--output=jsonpath={.metadata.annotations['helm\.sh/resource-policy','argocd\.argoproj\.io/sync-options','kustomize\.toolkit\.fluxcd\.io/prune']}`
		for _, object := range []string{"crd/spokes.hub.hubward.dev", "certificate/hubward-ca"} {
			Expect(cluster.Kubectl(ctx, "get", object, "--namespace", lab.HubNamespace, marks)).To(Equal("keep Prune=false disabled"), object)
		}
	})
})

// approver-policy itself does not run here. This CRD stands in for its own.
const policyCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificaterequestpolicies.policy.cert-manager.io}
spec:
  group: policy.cert-manager.io
  scope: Cluster
  names: {kind: CertificateRequestPolicy, plural: certificaterequestpolicies}
  versions:
    - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

var _ = Describe("Under approver-policy, the hub chart", func() {
	It("allows its own certificates, each only to whoever requests it", func(ctx SpecContext) {
		const policies, certManager = "certificaterequestpolicies.policy.cert-manager.io", "system:serviceaccount:pki:cert-manager"
		Expect(cluster.Apply(ctx, policyCRD)).To(Succeed())
		Eventually(ctx, cluster.Kubectl).WithArguments("api-resources", "--api-group", "policy.cert-manager.io").Should(ContainSubstring("CertificateRequestPolicy"))
		Expect(cluster.InstallHub(ctx, lab.Values{"approverPolicy.certManager.namespace": "pki", "gateway.externalNames": []string{"hub.example.com", "192.0.2.1"}})).To(Succeed())

		allowed := func(name string) (string, error) {
			return cluster.Kubectl(ctx, "get", policies, name, "--output=jsonpath={.spec.allowed}")
		}
		Expect(allowed("hubward-spokes")).To(MatchJSON(`{"commonName": {"value": "*", "required": true}, "usages": ["digital signature", "client auth"]}`))
		Expect(allowed("hubward-gateway")).To(MatchJSON(`{"dnsNames": {"values": ["hubward-gateway.hubward-system.svc", "hub.example.com"]},
			"ipAddresses": {"values": ["192.0.2.1"]}, "usages": ["digital signature", "server auth"]}`))

		mayUse := func(ctx context.Context, user, policy, namespace string) string {
			answer, _ := cluster.Kubectl(ctx, "auth", "can-i", "use", policies+"/"+policy, "--as", user, "--namespace", namespace) // "no" is an exit code too.
			return answer
		}
		Eventually(ctx, mayUse).WithArguments(lab.HubUser, "hubward-spokes", lab.HubNamespace).Should(HavePrefix("yes"))
		for _, policy := range []string{"hubward-gateway", "hubward-ca"} {
			Eventually(ctx, mayUse).WithArguments(certManager, policy, lab.HubNamespace).Should(HavePrefix("yes"))
			Expect(mayUse(ctx, certManager, policy, "default")).To(HavePrefix("no"))
			Expect(mayUse(ctx, lab.HubUser, policy, lab.HubNamespace)).To(HavePrefix("no"))
		}
	})
})
