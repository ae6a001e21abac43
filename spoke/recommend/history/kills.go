package history

import (
	"context"
	"maps"
	"slices"

	"github.com/prometheus/common/model"
)

const (
	// cAdvisor's counter often ends with the container, before it is scraped,
	// so kube-state-metrics is asked too. Either stays above zero after a kill.
	// kube-state-metrics has other series for init containers, which sidecars are.
	killedExpr = `max_over_time(container_oom_events_total{%[1]s}[5m]) > 0` +
		` or max_over_time(kube_pod_container_status_last_terminated_reason{%[1]s,reason="OOMKilled"}[5m]) > 0` +
		` or max_over_time(kube_pod_init_container_status_last_terminated_reason{%[1]s,reason="OOMKilled"}[5m]) > 0`

	// A limit of zero is none. Where there is one, usage is no higher.
	ceilingExpr = `max by (namespace, pod, container) (max_over_time(container_spec_memory_limit_bytes{%[1]s}[5m]) > 0` +
		` or max_over_time(kube_pod_container_resource_limits{%[1]s,resource="memory"}[5m])` +
		` or max_over_time(kube_pod_init_container_resource_limits{%[1]s,resource="memory"}[5m]))` +
		` or max by (namespace, pod, container) (max_over_time(container_memory_working_set_bytes{%[1]s}[5m]))`
)

// kills adds the first OOM kill of each pod's container. Its size is taken
// from the time of the kill, so that what is changed later does not move it.
func (r *Reader) kills(ctx context.Context, batch []Pods, workloads []Workload) error {
	first := map[source]int{}
	err := r.eachSource(ctx, batch, killedExpr, containersOnly, "container", func(s source, p part, streams []*model.SampleStream) {
		r.merge(p, streams, func(step int, _ float64) {
			if earliest, found := first[s]; !found || step < earliest {
				first[s] = step
			}
		})
	})
	if err != nil {
		return err
	}
	// The series report a kill for as long as its pod lives, so one that is there at the first step may be
	// months old.
	maps.DeleteFunc(first, func(_ source, step int) bool { return step == 0 })

	var (
		owners []int
		killed []Pods
	)
	for s := range first {
		if !slices.Contains(owners, s.owner) {
			owners, killed = append(owners, s.owner), append(killed, batch[s.owner])
		}
	}
	ceilings := map[source]float64{}
	err = r.eachSource(ctx, killed, ceilingExpr, containersOnly, "container", func(s source, p part, streams []*model.SampleStream) {
		s.owner = owners[s.owner]
		r.merge(p, streams, func(step int, bytes float64) {
			// A StatefulSet's pod keeps its name, and may have had other limits before.
			if at, found := first[s]; found && (step == at || step == at-1) {
				ceilings[s] = max(ceilings[s], bytes)
			}
		})
	})
	for s, step := range first {
		usage := workloads[s.owner].Of(s.name)
		usage.Kills = append(usage.Kills, Kill{Time: r.window.Time(step), Bytes: ceilings[s]})
	}
	return err
}
