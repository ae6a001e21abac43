package history

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// Node is the usage of all of a node's containers, in cores and bytes.
type Node struct{ CPU, Memory sizing.Series }

// nodeOf returns the name in the label node, or else instance, as the two common scrape configurations
// have it. It is empty if instance is an address.
func nodeOf(stream *model.SampleStream) string {
	if name := cmp.Or(stream.Metric["node"], stream.Metric["instance"]); !strings.Contains(string(name), ":") {
		return string(name)
	}
	return ""
}

// Nodes returns the usage of each node. It adds up the containers, because kube-prometheus-stack drops
// the series of the root cgroup.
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
				// The inner max counts once what two scrapers report.
				sum := func(label, matchers string) string {
					return fmt.Sprintf("sum by (%s) (max by (%[1]s, namespace, pod, container) (%s))", label, fmt.Sprintf(expr, matchers+containersOnly+r.cluster))
				}
				return sum("node", fmt.Sprintf(`node=~%q`, anyOf(patterns))) + " or " + sum("instance", fmt.Sprintf(`node="",instance=~%q`, anyOf(patterns)))
			},
			visit: func(p part, answer model.Matrix) {
				for _, stream := range answer {
					if i := slices.Index(names, nodeOf(stream)); i >= 0 {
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
