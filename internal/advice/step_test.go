package advice

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func TestStepContainers(t *testing.T) {
	g := NewWithT(t)
	parse := func(text string) (values spokev1.Values) {
		g.Expect(yaml.UnmarshalStrict([]byte("containers: [{name: app, "+text+"}]"), &values)).To(Succeed())
		return values
	}
	for _, tc := range []struct{ from, to, want string }{
		{"requests: {cpu: 1, memory: 1Gi}", "requests: {cpu: 100m, memory: 8Gi}", "app: cpu 1 to 750m, memory 1Gi to 1280Mi"},
		{"requests: {cpu: 1, memory: 100M}", "requests: {cpu: 900m, memory: 100M}", "app: cpu 1 to 900m"},
		{"requests: {memory: 107374182400m}", "requests: {memory: 110Mi}", "app: memory 102.4Mi to 110Mi"},
		{"requests: {memory: 1073741824}", "requests: {memory: 1100M}", "app: memory 1024Mi to 1100M"},
		{"requests: {}", "requests: {cpu: 2}", "app: cpu none to 2"},
		{"limits: {cpu: 1}", "requests: {cpu: 100m}, limits: {cpu: 100m}", "app: cpu none to 750m, cpu limit 1 to 750m"},
		{"requests: {cpu: 1}", "requests: {cpu: 100m}, limits: {cpu: 200m}", "app: cpu 1 to 750m, cpu limit none to 750m"},
	} {
		from := parse(tc.from)
		g.Expect(Change(from, spokev1.Values{Containers: stepContainers(from.Containers, parse(tc.to).Containers, 0.25)})).To(Equal(tc.want))
	}
}

func TestStepReplicas(t *testing.T) {
	NewWithT(t).Expect([]int32{stepReplicas(20, 2, 0.25), stepReplicas(2, 9, 0.25), stepReplicas(20, 19, 0.25), stepReplicas(20, 2, 0)}).To(Equal([]int32{15, 3, 19, 2}))
}
