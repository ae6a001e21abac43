//go:build real && linux

package functions_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A function with claim templates", func() {
	It("keeps its claims when another template replaces its StatefulSet, and loses them only as it asked", func(ctx SpecContext) {
		// The lab has no volumes, so its pods are created, and never run.
		policy := apply(ctx, newPolicy("claims", `
image: absent
className: example.Transform
java: {jar: example.jar}
input: {topics: [claims-in]}
volumeMounts: [{name: data, mountPath: /data}]
volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
`))
		data, pod := &corev1.PersistentVolumeClaim{ObjectMeta: in("data-claims-function-0")}, &corev1.Pod{ObjectMeta: in("claims-function-0")}
		Eventually(ctx, spec.Fetch(edge, data)).Should(spec.Have("OwnerReferences", HaveLen(1)))
		first := spec.Get(ctx, edge, data)

		edit(ctx, policy, func(s *spokev1.FunctionSpec) {
			s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, s.VolumeClaimTemplates[0])
			s.VolumeClaimTemplates[1].Metadata.Name = "cache"
		})
		Eventually(ctx, spec.Fetch(edge, pod)).Should(spec.Have("Spec.Volumes", ContainElement(HaveField("Name", "cache"))))
		Eventually(ctx, spec.Fetch(edge, data)).Should(And(
			spec.Have("OwnerReferences", ConsistOf(HaveField("UID", Not(Equal(first.OwnerReferences[0].UID))))),
			spec.Have("UID", first.UID), spec.Have("DeletionTimestamp", BeNil()),
		))

		withdraw(ctx, policy)
		Eventually(ctx, spec.Fetch(edge, data)).Should(Or(BeNil(), spec.Have("DeletionTimestamp", Not(BeNil()))))
	})
})
