package recommender

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// Replicas advises on the number of replicas, with the requests as they are.
//
// It cuts down to the target utilization, but adds only once usage passes the
// requests. Otherwise it would double every workload that Resource has sized.
func Replicas(c Config, w Workload) spokev1.Advice {
	a := spokev1.Advice{Action: spokev1.ActionNone, Current: w.current()}
	if w.Autoscaler != nil {
		a.Evidence = "The autoscaler " + w.Autoscaler.Name + " decides the replicas."
		return a
	}
	cpu := w.sum(c, func(u *history.Usage) sizing.Series { return u.CPU.Total }).Distribution()
	if !canScale(c, w, cpu, &a) {
		return a
	}
	pod := advice.PodRequests(w.admitted())
	percentile, target := c.number("cpu-percentile", 0.95), c.number("cpu-target-utilization", 0.5)
	cores := cpu.Quantile(percentile)
	forCPU := replicasFor(cores, pod.Cores()*target)
	a.Evidence = fmt.Sprintf("Over %s, its pods' CPU together had a %s of %s, which takes %s of %s at %s",
		span(cpu.Length()), level(percentile), format(corev1.ResourceCPU, cores), text.Count(forCPU, "replica"), format(corev1.ResourceCPU, pod.Cores()), percent(target))

	// More replicas seldom lower each one's memory, so it only limits a cut.
	replicas := max(forCPU, minReplicas(c, w.Replicas))
	if pod.MemoryBytes > 0 {
		memory := w.sum(c, func(u *history.Usage) sizing.Series { return u.Memory.Total }).Distribution().Quantile(c.number("mem-percentile", 0.95))
		if forMemory := min(w.Replicas, replicasFor(memory, float64(pod.MemoryBytes)*c.number("mem-target-utilization", 0.5))); forMemory > replicas {
			replicas = forMemory
			a.Evidence += fmt.Sprintf("; their memory, %s, keeps it at %d", format(corev1.ResourceMemory, memory), replicas)
		}
	}
	a.Evidence += "."

	a.AtRisk = c.exceeds(cores, pod.Cores()*float64(w.Replicas))
	if replicas > w.Replicas && a.AtRisk {
		var quota string
		if replicas, quota = w.addPods(replicas); quota != "" {
			a.Evidence += " The ResourceQuota " + quota + " has room for " + text.Count(replicas, "replica") + "."
		}
	}
	switch {
	case w.Replicas < int32(c.number("workload-min-replicas", 1)):
		replicas, a.Evidence = w.Replicas, a.Evidence+" It has fewer replicas than workload-min-replicas, and is left alone."
	case replicas > w.Replicas && !a.AtRisk:
		replicas, a.Evidence = w.Replicas, a.Evidence+" None is added while usage is within the requests."
	case c.tolerates(float64(w.Replicas), float64(replicas)):
		replicas = w.Replicas
	default:
		a.Action, a.Patch, a.Saving = spokev1.ActionPatch, w.ReplicasPatch(replicas), pod.Times(int64(w.Replicas-replicas)).Rounded().List()
	}
	a.Advised.Replicas = &replicas
	return a
}

// canScale reports whether the workload's replicas can be evaluated. If not, it writes the reason to a.
func canScale(c Config, w Workload, cpu sizing.Distribution, a *spokev1.Advice) bool {
	switch {
	case w.Replicas == 0:
		a.Evidence = "It is scaled to zero."
	case w.anySetBy() != "":
		a.Evidence = "The VerticalPodAutoscaler " + w.anySetBy() + " sets its pods' requests, so there is no utilization to go by."
	case cpu.Length() < c.needed(c.history()):
		a.Action, a.Evidence = spokev1.ActionNoData, tooLittle(cpu.Length(), c.needed(c.history()))+"."
	default:
		for _, container := range w.admitted() {
			if advice.PodRequests([]spokev1.ContainerValues{container}).Millicores == 0 {
				a.Evidence = "The container " + container.Name + " requests no CPU, so there is no utilization to go by."
				return false
			}
		}
		return true
	}
	return false
}

// sum adds up a series of each container.
func (w Workload) sum(c Config, of func(*history.Usage) sizing.Series) sizing.Series {
	var sum sizing.Series
	for _, container := range w.Containers {
		series := of(w.Usage.Of(container.Name)).Last(c.history())
		if sum == nil && series != nil {
			sum = sizing.NewSeries(len(series))
		}
		for i, value := range series {
			if !math.IsNaN(value) {
				sum.Add(i, value)
			}
		}
	}
	return sum
}

// minReplicas keeps a second replica where there is one.
func minReplicas(c Config, current int32) int32 {
	return max(1, min(current, int32(c.number("default-min-replicas", 2))))
}

func replicasFor(load, each float64) int32 {
	return int32(min(max(1, math.Ceil(load/each-1e-6)), math.MaxInt32))
}
