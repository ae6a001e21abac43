//go:build real

package recommendations_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/hubward/hubward/e2e/usage"
)

// Workloads in these namespaces find a history under their names.
var namespaces = []string{"shop", "many"}

// manyWorkloads take more than one batch.
const manyWorkloads = 60

var (
	now     = time.Now()
	longAgo = now.Add(-2 * usage.Day)
)

func steady(cores, mib float64) func(time.Time) (float64, float64) {
	return func(time.Time) (float64, float64) { return cores, mib * usage.MiB }
}

// scraped is a pod's container on edge, with a sample a minute.
func scraped(pod string, from, to time.Time, at func(time.Time) (float64, float64), labels ...string) []usage.Series {
	return usage.Container(usage.Labels("shop", pod, append([]string{"cluster", "edge"}, labels...)...), usage.Every(time.Minute, from, to, at))
}

// gauge has one value from one time to another.
func gauge(name, pod string, from, to time.Time, value float64, labels ...string) []usage.Series {
	series := scraped(pod, from, to, func(time.Time) (float64, float64) { return 0, value }, labels...)[1]
	series.Name = name
	return []usage.Series{series}
}

// counter grows at one rate.
func counter(name, pod string, rate float64, labels ...string) []usage.Series {
	series := scraped(pod, longAgo, now, steady(rate, 0), labels...)[0]
	series.Name = name
	return []usage.Series{series}
}

func fixture() []usage.Series {
	yesterday, hourAgo := now.Add(-usage.Day), now.Add(-time.Hour)
	daily := func(t time.Time) (float64, float64) {
		if t.UTC().Hour() < 8 {
			return 1.5, 200 * usage.MiB
		}
		return 0.2, 200 * usage.MiB
	}
	history := slices.Concat(
		scraped(usage.Pod("api", 0), longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("api", 0), longAgo, now, steady(5, 5000), "cluster", "another"),
		scraped(usage.Pod("api", 0), longAgo, now, steady(5, 5000), "container", ""),
		scraped(usage.Pod("api-gateway", 0), longAgo, now, steady(2, 2000)),
		scraped("api-migrate-x7k2p", longAgo, now, steady(5, 5000)),

		scraped("moved-5c6d7f8b9-x0001", longAgo, hourAgo, steady(1, 800), "job", "kubelet"),
		scraped("moved-5c6d7f8b9-x0001", longAgo, hourAgo, steady(1, 800), "job", "cadvisor"),
		scraped(usage.Pod("moved", 2), hourAgo, now, steady(0.1, 100)),

		scraped(usage.Pod("young", 0), now.Add(-3*time.Hour), now, steady(0.2, 200)),
		scraped(usage.Pod("daily", 0), longAgo, now, daily),
		scraped("db-0", longAgo, now, steady(0.2, 200)),
		scraped("db-0", longAgo, now, steady(0.05, 50), "container", "sidecar"),
		scraped("gadget-x7k2p", longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("crashed", 0), longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("hindered", 0), longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("canary", 0), longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("evicted", 0), longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("failing", 0), longAgo, now, steady(0.2, 200)),
		scraped(usage.Pod("watched", 0), longAgo, now, steady(0.2, 200)),

		scraped(usage.Pod("killed", 0), longAgo, yesterday, steady(0.2, 200)),
		gauge("container_spec_memory_limit_bytes", usage.Pod("killed", 0), longAgo, yesterday, 500*usage.MiB),
		gauge("kube_pod_container_status_last_terminated_reason", usage.Pod("killed", 0), yesterday.Add(-time.Hour), yesterday, 1, "reason", "OOMKilled"),
		scraped(usage.Pod("proxied", 0), longAgo, now, steady(0.2, 200)),
		gauge("kube_pod_init_container_resource_limits", usage.Pod("proxied", 0), longAgo, now, 500*usage.MiB, "resource", "memory"),
		gauge("kube_pod_init_container_status_last_terminated_reason", usage.Pod("proxied", 0), yesterday, now, 1, "reason", "OOMKilled"),
		scraped(usage.Pod("killed", 1), yesterday, now, steady(0.2, 200)),

		counter("container_network_receive_bytes_total", "quiet", 10, "container", "", "interface", "eth0"),
		counter("container_network_receive_bytes_total", "loud", 5000, "container", "", "interface", "eth0"),
		// As under kube-prometheus-stack, no node has a series for its root cgroup.
		scraped("quiet", longAgo, now, steady(0.1, 500), "node", "quiet", "instance", "192.0.2.1:10250"),
		scraped("quiet", longAgo, now, steady(0.1, 500), "node", "quiet", "instance", "192.0.2.1:10250", "job", "second"),
		scraped("quiet", longAgo, now, steady(0.1, 500), "node", "quiet", "instance", "192.0.2.1:10250", "container", "sidecar"),
		scraped("loud", longAgo, now, steady(6, 1000), "instance", "loud"),

		// These are current for as long as the suite runs.
		scraped(usage.Pod("shared", 0), hourAgo, now.Add(time.Hour), steady(0.2, 200), "node", "elsewhere"),
		scraped(usage.Pod("shared", 0), hourAgo, now.Add(time.Hour), steady(0.2, 200), "cluster", "another"),
	)
	for i := range manyWorkloads {
		history = append(history, scraped(usage.Pod(fmt.Sprint("app", i), 0), now.Add(-26*time.Hour), now, steady(0.2, 200), "namespace", "many")...)
	}
	return history
}
