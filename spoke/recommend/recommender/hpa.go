package recommender

import (
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/yamltext"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// HPA advises an autoscaler for a workload whose load follows the time of day,
// and bounds for one that exists.
func HPA(c Config, w Workload) spokev1.Advice {
	a := spokev1.Advice{Action: spokev1.ActionNone, Current: w.current()}
	current := advice.AutoscalerValues(w.Autoscaler)
	if a.Current.Autoscaler = current; w.Autoscaler != nil && current == nil {
		a.Evidence = "The autoscaler " + w.Autoscaler.Name + " does not scale on the pods' CPU utilization."
		return a
	}
	series := w.sum(c, func(u *history.Usage) sizing.Series { return u.CPU.Total })
	cpu := series.Distribution()
	if !canScale(c, w, cpu, &a) {
		return a
	}
	quiet, busy := hourlyMedians(series)
	a.Evidence = fmt.Sprintf("Over %s, its pods' CPU together went from %s in the quietest hour of the day to %s in the busiest, with a peak of %s",
		span(cpu.Length()), format(corev1.ResourceCPU, quiet), format(corev1.ResourceCPU, busy), format(corev1.ResourceCPU, cpu.Peak()))
	switch {
	case current == nil && cpu.Peak() < c.number("min-cpu-usage-threshold", 1):
		a.Evidence += ": too little for an autoscaler."
		return a
	case current == nil && busy < quiet*c.number("fluctuation-threshold", 1.5):
		a.Evidence += ": too even for an autoscaler."
		return a
	}

	pod := advice.PodRequests(w.admitted())
	advised := autoscalerFor(c, w, pod.Cores(), cpu, quiet)
	if allowed, quota := w.addPods(advised.MaxReplicas); quota != "" {
		if current != nil {
			allowed = max(allowed, current.MaxReplicas)
		}
		advised.MinReplicas, advised.MaxReplicas = min(advised.MinReplicas, allowed), allowed
		a.Evidence += "; the ResourceQuota " + quota + " bounds its replicas"
	}
	before, after := float64(w.Replicas), meanReplicas(advised, pod.Cores(), cpu)
	if current != nil {
		before = meanReplicas(*current, pod.Cores(), cpu)
		a.AtRisk = c.exceeds(cpu.Quantile(c.number("cpu-percentile", 0.95)), pod.Cores()*float64(current.MaxReplicas))
	}
	a.Advised.Autoscaler = &advised
	a.Evidence += fmt.Sprintf("; as advised it would have run %s replicas on average, against %s.", decimal(after), decimal(before))
	if current != nil && *current == advised {
		return a
	}
	a.Saving = savings.Amounts{
		Millicores:  int64(math.Round((before - after) * float64(pod.Millicores))),
		MemoryBytes: int64((before - after) * float64(pod.MemoryBytes)),
	}.Rounded().List()
	proposeAutoscaler(w, &a)
	return a
}

func autoscalerFor(c Config, w Workload, request float64, cpu sizing.Distribution, quiet float64) spokev1.AutoscalerValues {
	// A utilization that the pods have already run at is a safe target. With an autoscaler they run at its
	// target, so that target is kept.
	current, fewest := advice.AutoscalerValues(w.Autoscaler), w.Replicas
	utilization := math.Ceil(100 * w.sum(c, func(u *history.Usage) sizing.Series { return u.CPU.Busiest }).Distribution().Quantile(0.99) / request)
	if current != nil {
		utilization, fewest = float64(current.CPUUtilization), current.MinReplicas
	}
	utilization = min(max(utilization, c.number("min-cpu-target-utilization", 30)), c.number("max-cpu-target-utilization", 75))

	each := request * utilization / 100
	advised := spokev1.AutoscalerValues{
		CPUUtilization: int32(utilization),
		MinReplicas:    max(replicasFor(quiet, each), minReplicas(c, fewest)),
		MaxReplicas:    replicasFor(max(cpu.Peak(), cpu.Quantile(c.number("cpu-percentile", 0.95))*c.number("max-replicas-factor", 3)), each),
	}
	if current != nil {
		// Never raise the minimum, because the autoscaler scales up by itself.
		if advised.MinReplicas > current.MinReplicas || c.tolerates(float64(current.MinReplicas), float64(advised.MinReplicas)) {
			advised.MinReplicas = current.MinReplicas
		}
		// A maximum that is never reached costs nothing.
		if advised.MaxReplicas < current.MaxReplicas || c.tolerates(float64(current.MaxReplicas), float64(advised.MaxReplicas)) {
			advised.MaxReplicas = current.MaxReplicas
		}
	}
	advised.MaxReplicas = max(advised.MaxReplicas, advised.MinReplicas)
	return advised
}

func proposeAutoscaler(w Workload, a *spokev1.Advice) {
	type manifest struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta                         `json:"metadata,omitzero"`
		Spec            autoscalingv2.HorizontalPodAutoscalerSpec `json:"spec"`
	}
	hpa := advice.NewAutoscaler(w.Ref, *a.Advised.Autoscaler)
	kind := hpa.TypeMeta
	if w.Autoscaler == nil {
		data, _ := yamltext.Marshal(manifest{kind, hpa.ObjectMeta, hpa.Spec}) // API types always encode.
		a.Action, a.Manifest = spokev1.ActionCreate, string(data)
	} else {
		a.Action, hpa = spokev1.ActionPatch, w.Autoscaler.DeepCopy()
		advice.SetAutoscaler(hpa, *a.Advised.Autoscaler)
	}
	hpa.Spec.Behavior = nil
	a.Patch = advice.NewPatch(advice.RefOf(kind.APIVersion, kind.Kind, hpa), advice.MergePatch, manifest{Spec: hpa.Spec})
}

// hourlyMedians returns the lowest and highest median among the hours of the day.
func hourlyMedians(series sizing.Series) (lowest, highest float64) {
	var hours [24]sizing.Series
	for i, value := range series {
		hour := i / int(time.Hour/sizing.Step) % len(hours)
		hours[hour] = append(hours[hour], value)
	}
	lowest = math.Inf(1)
	for _, hour := range hours {
		if d := hour.Distribution(); len(d) > 0 {
			lowest, highest = min(lowest, d.Median()), max(highest, d.Median())
		}
	}
	return lowest, highest
}

// meanReplicas replays the load on an autoscaler that follows it at once.
func meanReplicas(hpa spokev1.AutoscalerValues, request float64, cpu sizing.Distribution) float64 {
	sum := 0.0
	for _, cores := range cpu {
		sum += float64(min(max(replicasFor(cores, request*float64(hpa.CPUUtilization)/100), hpa.MinReplicas), hpa.MaxReplicas))
	}
	return sum / float64(len(cpu))
}
