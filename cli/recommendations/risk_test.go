package recommendations

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/remote"
)

func TestClustersWhoseRisksAreNotNamedAreReturned(t *testing.T) {
	policies := []policySavings{{Policy: "daily", Clusters: []clusterSavings{{Cluster: "edge-1", sums: sums{AtRisk: 2}}, {Cluster: "edge-2"}}}}
	// With the first, the hub gives no access. With the second, it refuses the cluster.
	for _, code := range []int{http.StatusNotFound, http.StatusForbidden} {
		hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
		t.Cleanup(hub.Close)
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		cmd.SetErr(io.Discard)
		filter := adviceFilter{clusters: &remote.Flags{}}
		found, unanswered := filter.findAtRisk(cmd, fleet.Hub{Config: &rest.Config{Host: hub.URL}}, policies)
		g := NewWithT(t)
		g.Expect(found).To(BeEmpty())
		g.Expect(unanswered).To(ConsistOf(HaveField("Cluster", "edge-1")))
	}
}
