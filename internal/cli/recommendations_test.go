package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/cli/output"
	"github.com/hubward/hubward/internal/savings"
)

func TestClusterSavings(t *testing.T) {
	g := NewWithT(t)
	var recs []*spokev1.Recommendation
	g.Expect(yaml.Unmarshal([]byte(`
- spec: {recommender: Replicas, targetRef: {kind: Deployment, namespace: shop, name: api}}
  status: {action: Patch, saving: {cpu: "8"}}
- spec: {recommender: Resource, targetRef: {kind: Deployment, namespace: shop, name: api}}
  status: {action: Patch, saving: {cpu: "2", memory: -1Gi}, evidence: "=1+1", error: "a,\"b\"\e[2J"}`), &recs)).To(Succeed())
	printed := func(format output.Format) string {
		var out strings.Builder
		group, _ := groupFunc("namespace")
		g.Expect(printClusterSavings(recs, "namespace", group, savingsFormat{format, savings.Prices{Core: 10, MemoryGiB: 2}}, &out)).To(Succeed())
		return out.String()
	}
	g.Expect(printed("csv")).To(ContainSubstring(`Resource,Patch,false,2,-1,0,0,18,,,'=1+1,"a,""b""`))
	g.Expect(printed("table")).To(MatchRegexp(`\nshop +1 +1 +0 +0 +2 +0 +0 +1 +18\n$`), "a target's alternatives count once")
	g.Expect(printed("json")).To(ContainSubstring(`"money": 80`))
}
