package function

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestJudgeStatefulSet(t *testing.T) {
	const (
		unready = "{replicas: 2, updatedReplicas: 2, readyReplicas: 1, updateRevision: new}"
		crash   = "lastState: {terminated: {exitCode: 137, reason: OOMKilled, startedAt: '2030-01-01T00:00:00Z', finishedAt: '2030-01-01T00:00:09Z'}}"
	)
	for name, c := range map[string]struct {
		want                     int32
		set, revision, container string
		severity                 severity
		reason                   string
	}{
		"all ready":                   {2, "{replicas: 2, updatedReplicas: 2, readyReplicas: 2}", "", "", severityReady, "ReplicasReady"},
		"stopped":                     {0, "{}", "", "", severityReady, "ScaledToZero"},
		"no pod":                      {2, "{}", "", "", severityWaiting, "Progressing"},
		"old pods ready":              {2, "{replicas: 2, updatedReplicas: 1, readyReplicas: 2}", "", "", severityWaiting, "Progressing"},
		"an outdated status":          {2, "{replicas: 2, updatedReplicas: 2, readyReplicas: 2, observedGeneration: -1}", "", "", severityWaiting, "Progressing"},
		"a bad image":                 {2, unready, "new", "state: {waiting: {reason: ErrImagePull}}", severityFailed, "ErrImagePull"},
		"a bad image, already mended": {2, unready, "old", "state: {waiting: {reason: ErrImagePull}}", severityWaiting, "Progressing"},
		"one restart":                 {2, unready, "new", "restartCount: 1, " + crash, severityWaiting, "Progressing"},
		"between two crashes":         {2, unready, "new", "restartCount: 4, state: {running: {}}, " + crash, severityFailed, "CrashLoopBackOff"},
		"recovered":                   {2, unready, "new", "restartCount: 4, ready: true, " + crash, severityWaiting, "Progressing"},
	} {
		set, status := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: &c.want}}, corev1.ContainerStatus{}
		if yaml.UnmarshalStrict([]byte(c.set), &set.Status) != nil || yaml.UnmarshalStrict([]byte("{"+c.container+"}"), &status) != nil {
			t.Fatalf("%s: bad YAML", name)
		}
		pod := corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}}
		pod.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: c.revision}
		if got := statefulSetStatus(set, []corev1.Pod{pod}); got.severity != c.severity || got.reason != c.reason {
			t.Errorf("%s: got %+v, want %s", name, got, c.reason)
		}
	}
}

func TestOnlyARecentRefusalCounts(t *testing.T) {
	now := time.Now()
	event := func(age time.Duration, message string) corev1.Event {
		return corev1.Event{LastTimestamp: metav1.NewTime(now.Add(-age)), Message: message}
	}
	events := []corev1.Event{event(time.Hour, "oldest"), event(time.Minute, "newest"), event(2*time.Minute, "older")}
	for age, want := range map[time.Duration]string{time.Second: "", 5 * time.Minute: "newest"} {
		if got := lastRefusal(events, now.Add(-age)); got != want {
			t.Errorf("within %s: got %q, want %q", age, got, want)
		}
	}
}
