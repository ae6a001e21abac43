package advice

import (
	"math"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/internal/savings"
)

func TestHeapOf(t *testing.T) {
	unknown := math.Inf(1)
	for container, mib := range map[string]float64{
		`args: [--listen, ":80", --no-Xmx]`:                                           0,
		`command: [java, -Xms256m, -Xmx2G, -jar, app.jar]`:                            2048,
		`command: [sh, -c, "exec java -XX:MaxHeapSize=1073741824 Main"]`:              1024,
		`env: [{name: JAVA_TOOL_OPTIONS, value: "-Xmx512m -Xss1m"}]`:                  512,
		`{args: ["-Xmx$(HEAP)"], env: [{name: HEAP, value: 3g}]}`:                     3072,
		`env: [{name: NODE_OPTIONS, value: --max-old-space-size=4096}]`:               4096,
		`env: [{name: GOMEMLIMIT, value: 900MiB}]`:                                    900,
		`env: [{name: GOMEMLIMIT, value: "off"}]`:                                     0,
		`env: [{name: DOTNET_GCHeapHardLimit, value: "0xC800000"}]`:                   200,
		`env: [{name: PASSWORD, valueFrom: {secretKeyRef: {key: a}}}]`:                0,
		`env: [{name: GOMEMLIMIT, valueFrom: {configMapKeyRef: {key: a}}}]`:           unknown,
		`env: [{name: JAVA_TOOL_OPTIONS, valueFrom: {configMapKeyRef: {key: a}}}]`:    unknown,
		`env: [{name: KAFKA_HEAP_OPTS, valueFrom: {secretKeyRef: {key: a}}}]`:         unknown,
		`env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]`: 0,
		`command: [sh, -c, "java -Xmx${HEAP} Main"]`:                                  unknown,
		`args: ["-XX:MaxRAMPercentage=75"]`:                                           unknown,
		`env: [{name: M, valueFrom: {resourceFieldRef: {resource: limits.memory}}}]`:  unknown,
	} {
		g, c := NewWithT(t), corev1.Container{}
		g.Expect(yaml.UnmarshalStrict([]byte(container), &c)).To(Succeed())
		g.Expect(heapOf(c)/savings.MiB).To(Equal(mib), container)
	}
}
