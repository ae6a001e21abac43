package slim

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/internal/names"
)

const killedPod = `
spec:
  overhead: {cpu: 10m}
  initContainers: [{name: sidecar, restartPolicy: Always}]
  containers: [{name: app, resources: {requests: {example.com/gpu: 1}, limits: {memory: 1Ki}}}, {name: crashed}]
status:
  ephemeralContainerStatuses: [{name: debugger}]
  initContainerStatuses:
    - name: sidecar
      state: {terminated: {reason: OOMKilled, finishedAt: "1970-01-01T00:00:09Z"}}
      lastState: {terminated: {reason: OOMKilled, finishedAt: "1970-01-01T00:00:01Z"}}
  containerStatuses:
    - {name: app, lastState: {terminated: {reason: OOMKilled, finishedAt: "1970-01-01T00:00:05Z"}}}
    - {name: crashed, lastState: {terminated: {reason: Error}}}`

func TestAPodThatIsSlimmedTwiceKeepsItsRequestsAndOOMKills(t *testing.T) {
	for name, tc := range map[string]struct {
		namespace, managedBy string
		statuses             int
	}{
		"someone else's": {statuses: 1},
		"Hubward's":      {managedBy: names.Manager, statuses: 2},
		"an agent":       {namespace: names.Agent, statuses: 2},
	} {
		t.Run(name, func(t *testing.T) {
			g, full := NewWithT(t), &corev1.Pod{}
			g.Expect(yaml.UnmarshalStrict([]byte(killedPod), full)).To(Succeed())
			full.Namespace, full.Labels = tc.namespace, map[string]string{names.ManagedByLabel: tc.managedBy}

			slimmed := pod(pod(full))
			g.Expect(OOMKills(slimmed)).To(Equal([]OOMKill{{"app", time.Unix(5, 0).UTC(), 1024}, {"sidecar", time.Unix(9, 0).UTC(), 0}}))
			g.Expect(slimmed.Status.ContainerStatuses).To(HaveLen(tc.statuses))
			g.Expect(Requests(slimmed)).To(And(HaveLen(2), HaveKey(corev1.ResourceCPU), HaveKey(corev1.ResourceName("example.com/gpu"))))
		})
	}
}

func TestASlimmedPodKeepsItsCrashes(t *testing.T) {
	const (
		restarted = `containerStatuses: [{name: app, lastState: {terminated: {reason: %s, finishedAt: "1970-01-01T00:00:05Z"}}}]`
		evicted   = `phase: Failed, reason: Evicted, message: "The node was low on resource: %s.", conditions: [{type: DisruptionTarget, lastTransitionTime: "1970-01-01T00:00:05Z"}]`
	)
	at := time.Unix(5, 0).UTC()
	for status, want := range map[string][]Crash{
		fmt.Sprintf(restarted, "Error"):           {{"app", at}},
		fmt.Sprintf(restarted, "Unknown"):         nil,
		fmt.Sprintf(restarted, "OOMKilled"):       nil,
		fmt.Sprintf(evicted, "memory"):            {{"", at}},
		fmt.Sprintf(evicted, "ephemeral-storage"): nil,
		`containerStatuses: [{name: app, state: {terminated: {reason: Error, exitCode: 143, finishedAt: "1970-01-01T00:00:05Z"}}}]`: nil,
	} {
		g, full := NewWithT(t), &corev1.Pod{}
		g.Expect(yaml.UnmarshalStrict([]byte(`{spec: {containers: [{name: app}]}, status: {`+status+`}}`), full)).To(Succeed())
		g.Expect(Crashes(pod(pod(full)))).To(Equal(want), status)
	}
}
