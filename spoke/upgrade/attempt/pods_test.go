package attempt_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

func TestTag(t *testing.T) {
	for image, tag := range map[string]string{"spoke:v1": "v1", "host:5000/spoke:v1@sha256:00": "v1", "host:5000/spoke": ""} {
		NewWithT(t).Expect(attempt.Tag(image)).To(Equal(tag), image)
	}
}

func TestPodProblem(t *testing.T) {
	running := func(container corev1.ContainerStatus) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{container}}
	}
	for _, c := range []struct {
		status   corev1.PodStatus
		problem  string
		crashing bool
	}{
		{running(corev1.ContainerStatus{RestartCount: 1}), "", false},
		{
			corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no room"}}},
			"the pod p cannot be scheduled: no room", false,
		},
		{
			running(corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}}),
			"the pod p is in ErrImagePull: not found", false,
		},
		{
			running(corev1.ContainerStatus{RestartCount: 3, LastTerminationState: corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 2, Message: "starting\nno such flag\n"},
			}}),
			"the pod p keeps crashing (Error, exit code 2): no such flag", true,
		},
	} {
		g := NewWithT(t)
		problem, crashing := attempt.PodProblem([]corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Status: c.status}})
		g.Expect(problem).To(Equal(c.problem))
		g.Expect(crashing).To(Equal(c.crashing))
	}
}
