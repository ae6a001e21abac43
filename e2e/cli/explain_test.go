package cli_test

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const mirrorPolicy = `
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: hubward-system, labels: {hubward.dev/share: "true"}}
type: kubernetes.io/basic-auth
stringData: {username: fleet, password: open-sesame}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: mirror}
spec:
  placement: {clusterSelector: {matchLabels: {region: eu}}}
  template:
    registries: [{name: quay.io, mirrors: [{url: "https://plain.example.com"}]}]
  overrides:
    - clusterNames: [elsewhere]
      patch: {registries: [{name: quay.io, mirrors: [{url: "https://elsewhere.example.com"}]}]}
    - clusterNames: [edge]
      patch: {registries: [{name: quay.io, mirrors: [{url: "https://${cluster.name}.example.com", credentialsSecretRef: {name: login}}]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: viewer}
rules:
  - {apiGroups: [hub.hubward.dev], resources: ["*"], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: viewer}
subjects: [{kind: User, name: viewer}]`

var _ = Describe("hubward explain", func() {
	It("shows what a cluster gets after overrides, and only the name of its Secret", func(ctx SpecContext) {
		given(ctx, mirrorPolicy)
		Eventually(ctx, polling("explain mirror --cluster edge")).Should(exit(0,
			"yes: its labels match the clusterSelector region=eu", `Standing: +Ready`, `Overrides: +spec.overrides\[1\]\n`,
			`Shared: +Secret/hubward-system/login`, "url: https://edge.example.com"))
		for _, format := range []string{"", "-o json", "-o yaml"} {
			Expect(hubward(ctx, "explain registrypolicy/mirror --cluster edge "+format).Out).To(And(
				ContainSubstring("edge.example.com"), Not(ContainSubstring("open-sesame")), Not(ContainSubstring(base64.RawStdEncoding.EncodeToString([]byte("open-sesa")))),
			))
		}
		Expect(hubward(ctx, "describe spoke/edge")).To(exit(0, `Connected: +True`, `Last seen: +now`, `Kubernetes: +v1\.`, `registrypolicy/mirror +Ready`))

		By("claiming nothing to a user who may not read Secrets")
		Expect(hubward(ctx, "explain mirror --cluster edge --as viewer")).To(exit(0, `Standing: +Unknown`, `Reported: +Ready`, "you may not read"))
		Expect(doctor(ctx, "--as viewer")).To(finds("hub/rbac", "skipped", "forbidden", "administrator"))

		By("warning of a namespace that is not the hub's")
		Expect(hubward(ctx, "explain mirror --cluster edge").Err).To(BeEmpty())
		Expect(hubward(ctx, "explain mirror --cluster edge --hub-namespace default").Err).To(ContainSubstring("name its own with --hub-namespace"))

		By("naming a fault that only the hub knows of")
		Expect(hub.Kubectl(ctx, "-n", "hubward-system", "label", "secret/login", "hubward.dev/share-")).Error().NotTo(HaveOccurred())
		Expect(hubward(ctx, "explain mirror --cluster edge")).To(exit(0, `Standing: +Failed`, "ReferenceNotShared"))
		Expect(hubward(ctx, "describe spoke edge")).To(exit(0, `registryconfig/mirror +- +ReferenceNotShared`))
	})

	It("says which labels a cluster lacks", func(ctx SpecContext) {
		given(ctx, tuning("abroad", "{clusterSelector: {matchLabels: {region: us, gpu: a100}}, clusterNames: [elsewhere]}"))
		Expect(hubward(ctx, "explain tunpol abroad --cluster edge")).To(exit(0,
			"no: ", "wants region=us, and the Spoke has region=eu", "has no label gpu", "clusterNames does not list it", `Reported: +Absent`))
		Expect(hubward(ctx, "explain abroad --cluster nowhere")).To(exit(1, `no Spoke "nowhere"`))
		Expect(hubward(ctx, "explain tuningpolicy/none --cluster edge")).To(exit(1, "the hub has no tuningpolicy/none"))
	})

	It("says what holds a policy back, and what is left of a deleted one", func(ctx SpecContext) {
		given(ctx, tuning("held", onEdge, "suspend: true"))
		Expect(hubward(ctx, "explain held --cluster edge")).To(exit(0, "because the policy is suspended", "Held back:", "max_user_watches"))

		given(ctx, tuning("gated", onEdge, "deletionPolicy: Orphan", "rollout: {stages: [{name: first, size: 1, requireApproval: true}]}"))
		Eventually(ctx, polling("explain gated --cluster edge")).Should(exit(0, "AwaitingApproval at the stage first", `Standing: +Waiting`))
		Expect(hubward(ctx, "rollout approve tuningpolicy/gated")).To(exit(0))
		Expect(hubward(ctx, "rollout status tuningpolicy/gated --timeout 2m -o yaml")).To(exit(0, "done: true"))
		Expect(hubward(ctx, "rollout history tuningpolicy/gated -o json")).To(exit(0, `"number": 1`))
		Expect(hub.Kubectl(ctx, "patch", "tuningpolicy/gated", "--type", "merge", "--patch", `{"spec":{"suspend":true}}`)).Error().NotTo(HaveOccurred())
		Eventually(ctx, polling("status")).Should(exit(0, `tuningpolicy/gated +True .* ClustersReady,Suspended\n`, `tuningpolicy/held +False .* Suspended\n`))

		Expect(hub.Kubectl(ctx, "delete", "tuningpolicy/gated")).Error().NotTo(HaveOccurred())
		Eventually(ctx, polling("prune -o json")).Should(exit(0, `"object": "tuning/gated"`))
		Expect(hubward(ctx, "explain tuningpolicy/gated --cluster edge")).To(exit(0, "the hub has no such policy", "see hubward prune"))
		Expect(decode[struct{ Orphans []struct{ Object string } }](hubward(ctx, "prune --yes -o json")).Orphans).To(HaveLen(1))
		Eventually(ctx, polling("explain tuningpolicy/gated --cluster edge")).Should(exit(1, "has no such object"))
	})
})
