package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestAPatchReachesIntoMapsAndFreeFormJSON(t *testing.T) {
	type spec struct {
		Config *runtime.RawExtension        `json:"config"`
		Pods   map[string]*corev1.Container `json:"pods"`
	}
	g := NewWithT(t)
	patched, err := patch[spec](
		[]byte(`{"config": {"db": {"host": "a", "port": 1, "tags": ["x"]}}, "pods": {"p": {"env": [{"name": "A"}, {"name": "B"}]}}}`),
		[]byte(`{"config": {"db": {"host": "b", "tags": ["y"]}}, "pods": {"p": {"env": [{"name": "B", "value": "2"}]}}}`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(patched).To(MatchJSON(`{"config": {"db": {"host": "b", "port": 1, "tags": ["y"]}}, "pods": {"p": {"env": [{"name": "A"}, {"name": "B", "value": "2"}]}}}`))
}
