package slim

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestOOMKillsOutlastTwoPasses(t *testing.T) {
	g, full := NewWithT(t), &corev1.Pod{}
	g.Expect(yaml.UnmarshalStrict([]byte(`
spec:
  containers: [{name: app, resources: {limits: {memory: 1Ki}}}, {name: crashed}]
status:
  ephemeralContainerStatuses: [{name: debugger}]
  containerStatuses:
    - {name: app, lastState: {terminated: {reason: OOMKilled, finishedAt: "1970-01-01T00:00:05Z"}}}
    - {name: crashed, lastState: {terminated: {reason: Error}}}`), full)).To(Succeed())
	g.Expect(OOMKills(pod(pod(full)))).To(Equal([]OOMKill{{"app", time.Unix(5, 0).UTC(), 1024}}))
}
