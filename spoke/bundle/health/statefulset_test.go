package health

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichPodHoldsUpAStatefulSet(t *testing.T) {
	now := time.Now()
	// A pod is given as its revision and its state.
	podOf := func(set *appsv1.StatefulSet, ordinal int, description string) (pod corev1.Pod) {
		revision, state, _ := strings.Cut(description, " ")
		pod.Name = strconv.Itoa(ordinal)
		pod.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: revision, appsv1.PodIndexLabel: pod.Name}
		pod.OwnerReferences = []metav1.OwnerReference{{UID: set.UID, Controller: new(true)}}
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-time.Hour))}
		switch state {
		case "ready":
			ready.Status = corev1.ConditionTrue
		case "starting":
			ready.LastTransitionTime = metav1.NewTime(now)
		case "leaving":
			pod.DeletionTimestamp = new(metav1.NewTime(now))
		case "unschedulable":
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}
		case "foreign":
			pod.OwnerReferences = nil
			fallthrough
		case "crashing":
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
		}
		pod.Status.Conditions = append(pod.Status.Conditions, ready)
		return pod
	}
	for name, test := range map[string]struct {
		spec, pods, blocker string
		stuck               bool
	}{
		"a crash that is rolled back":          {"", "new ready, abandoned crashing", "1", true},
		"a probe that never passed":            {"", "new ready, abandoned unready", "1", true},
		"one that may yet pass":                {"", "new ready, abandoned starting", "1", false},
		"a first revision that had no room":    {"", "last unschedulable", "0", true},
		"the lowest of several":                {"", "new ready, last crashing, last crashing", "1", true},
		"a database that recovers":             {"", "last unready, last crashing", "0", false},
		"an update that goes well":             {"", "last ready, new ready", "", false},
		"a new revision that is no better":     {"", "last crashing, new crashing", "", false},
		"one that is on its way out":           {"", "last leaving, last crashing", "", false},
		"another's pod":                        {"", "new ready, abandoned foreign", "", false},
		"under OnDelete":                       {"updateStrategy: {type: OnDelete}", "abandoned crashing", "", false},
		"below the partition":                  {"updateStrategy: {rollingUpdate: {partition: 1}}", "last crashing, new ready", "0", false},
		"below a partition that counts from 1": {"updateStrategy: {rollingUpdate: {partition: 1}}, ordinals: {start: 1}", "last foreign, last crashing", "1", false},
		"after a pod that was not made again":  {"", "new foreign, last crashing", "", false},
		"one that would return as it is":       {"updateStrategy: {type: RollingUpdate}", "last crashing, last crashing", "0", false},
		"the last of its revision":             {"updateStrategy: {type: RollingUpdate}", "last crashing", "0", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{UID: "u"}, Status: appsv1.StatefulSetStatus{CurrentRevision: "last", UpdateRevision: "new"}}
			g.Expect(yaml.UnmarshalStrict([]byte("{"+cmp.Or(test.spec, "updateStrategy: {rollingUpdate: {}}")+"}"), &set.Spec)).To(Succeed())
			set.Status.CurrentReplicas = int32(strings.Count(test.pods, "last"))
			var pods []corev1.Pod
			for i, description := range strings.Split(test.pods, ", ") {
				pods = append(pods, podOf(set, i, description))
			}
			blocker, stuck := blockerOf(set, pods, now)
			g.Expect(stuck).To(Equal(test.stuck))
			if test.blocker == "" {
				g.Expect(blocker).To(BeNil())
			} else {
				g.Expect(blocker).To(HaveField("Name", test.blocker))
			}
		})
	}
}
