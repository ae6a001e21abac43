package inspect

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// The statuses are written by hand, since the lab has no scheduler and pulls no image.
func TestPodTrouble(t *testing.T) {
	for name, tc := range map[string]struct{ status, cause, fix string }{
		"no node": {
			`conditions: [{type: PodScheduled, status: "False", message: 0/3 nodes are available}]`,
			"0/3 nodes are available", "tolerations",
		},
		"no image": {
			`containerStatuses: [{image: "hubward-spoke:v1", state: {waiting: {reason: ImagePullBackOff, message: not found}}}]`,
			"hubward-spoke:v1 cannot be pulled: not found", "--image-prefix",
		},
		"a crash": {
			`containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {reason: Error, message: "starting\nno CRD\n"}}}]`,
			"CrashLoopBackOff: Error no CRD", "logs",
		},
		"a start": {status: `containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pod := &corev1.Pod{}
			g.Expect(yaml.UnmarshalStrict([]byte(tc.status), &pod.Status)).To(Succeed())
			if tc.cause == "" {
				g.Expect(podProblem(pod)).To(BeNil())
			} else {
				g.Expect(podProblem(pod)).To(And(HaveField("Cause", HaveSuffix(tc.cause)), HaveField("Fix", ContainSubstring(tc.fix))))
			}
		})
	}
}
