package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("hubward token create", func() {
	It("tells a missing right from a wrong namespace", func(ctx SpecContext) {
		given(ctx, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: inviter}
rules: [{apiGroups: [hub.hubward.dev], resources: [spokes], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: inviter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: inviter}
subjects: [{kind: User, name: inviter}]`)
		Eventually(ctx, polling("token create another --as inviter")).Should(exit(1, "ask for the right to get the ConfigMap hubward-system/"))
		Expect(hubward(ctx, "token create another --namespace default")).To(exit(1, "name another with --namespace"))
	})
})
