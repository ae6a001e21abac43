package podhealth

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func podWith(t *testing.T, revision, status string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appsv1.StatefulSetRevisionLabel: revision}}}
	if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &pod.Status); err != nil {
		t.Fatal(err)
	}
	return pod
}

var oneMinutePast = time.Date(2030, 1, 1, 0, 1, 0, 0, time.UTC)

func TestWhichPodsOfAnEarlierRevisionGo(t *testing.T) {
	const (
		unready  = "conditions: [{type: Ready, status: 'False', lastTransitionTime: '2030-01-01T00:00:00Z'}]"
		crashing = unready + ", containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]"
	)
	for name, c := range map[string]struct {
		revision, status string
		observed         int64
		outdated         bool
		left             time.Duration
	}{
		"one that crashes":                {"old", crashing, 1, true, 0},
		"one that may only be restarting": {"old", unready, 1, true, time.Minute},
		"one that runs after two crashes": {"old", unready + ", containerStatuses: [{restartCount: 2, state: {running: {}}, lastState: {terminated: {}}}]", 1, true, time.Minute},
		"one that is ready":               {"old", "conditions: [{type: Ready, status: 'True'}]", 1, false, 0},
		"one of this revision":            {"new", crashing, 1, false, 0},
		"by a status that is out of date": {"old", crashing, 0, false, 0},
	} {
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Generation: 1}, Status: appsv1.StatefulSetStatus{ObservedGeneration: c.observed, UpdateRevision: "new"}}
		if left, outdated := GraceLeft(set, podWith(t, c.revision, c.status), oneMinutePast); left != c.left || outdated != c.outdated {
			t.Errorf("%s: got %s and %t, want %s and %t", name, left, outdated, c.left, c.outdated)
		}
	}
}

func TestAReadyPodBetweenTwoCrashesIsUnproven(t *testing.T) {
	const runs = `ready: true, state: {running: {startedAt: '2030-01-01T00:00:30Z'}},
		lastState: {terminated: {startedAt: '2030-01-01T00:00:00Z', finishedAt: '2030-01-01T00:00:20Z'}}`
	for name, c := range map[string]struct {
		restarts    string
		later, left time.Duration
	}{
		"after one restart":                {"1", 0, 0},
		"after several":                    {"3", 0, 10 * time.Second},
		"once it has lasted twice as long": {"3", 10 * time.Second, 0},
	} {
		pod := podWith(t, "new", "containerStatuses: [{restartCount: "+c.restarts+", "+runs+"}]")
		if _, left := Unproven(pod, BackoffReset, oneMinutePast.Add(c.later)); left != c.left {
			t.Errorf("%s: got %s, want %s", name, left, c.left)
		}
	}
}
