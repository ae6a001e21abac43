package history

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// Node is the usage of a whole node, in cores and bytes.
type Node struct{ CPU, Memory sizing.Series }

// Nodes returns the usage of each node's root cgroup. The name is looked for in
// the label node, or else instance, as the two common scrape configurations
// have it.
func (r *Reader) Nodes(ctx context.Context, names []string) ([]Node, error) {
	nodes := make([]Node, len(names))
	read := func(expr string, which func(*Node) *sizing.Series) (points int, err error) {
		for i := range nodes {
			*which(&nodes[i]) = sizing.NewSeries(r.window.steps)
		}
		err = r.read(ctx, request{
			series: slices.Repeat([]int{1}, len(names)),
			expr: func(lo, hi int) string {
				var patterns []string
				for _, name := range names[lo:hi] {
					patterns = append(patterns, regexp.QuoteMeta(name))
				}
				return fmt.Sprintf(expr, fmt.Sprintf(`id="/",node=~%q%s`, anyOf(patterns), r.cluster)) + " or " +
					fmt.Sprintf(expr, fmt.Sprintf(`id="/",node="",instance=~%q%s`, anyOf(patterns), r.cluster))
			},
			visit: func(p part, answer model.Matrix) {
				for _, stream := range answer {
					name, found := stream.Metric["node"]
					if !found {
						name = stream.Metric["instance"]
					}
					if i := slices.Index(names, string(name)); i >= 0 {
						r.samples(p, stream, which(&nodes[i]).Raise)
						points += len(stream.Values)
					}
				}
			},
		})
		return points, err
	}
	expected, err := read(`max_over_time(container_memory_working_set_bytes{%s}[5m])`, func(n *Node) *sizing.Series { return &n.Memory })
	if err != nil {
		return nil, err
	}
	return nodes, r.rate(expected, "container_cpu_usage_seconds_total", func(expr string) (int, error) {
		return read(expr, func(n *Node) *sizing.Series { return &n.CPU })
	})
}
