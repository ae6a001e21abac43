package recommender

import (
	"fmt"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// Workload is a workload with what is known of it.
type Workload struct {
	*advice.Workload

	// Autoscaler is nil if it has none.
	Autoscaler *advice.Autoscaler

	Usage history.Workload

	// End is the time of the last sample.
	End time.Time
}

// current returns the values that advice on the workload rests on.
func (w Workload) current() spokev1.Values {
	values := spokev1.Values{Containers: w.Values()}
	if w.Scalable() && w.Autoscaler == nil {
		values.Replicas = new(w.Replicas)
	}
	return values
}

// Resource advises on each container's requests and limits.
func Resource(c Config, w Workload) spokev1.Advice {
	a := spokev1.Advice{Action: spokev1.ActionNone, Current: w.current()}
	if w.PodResources {
		a.Evidence = "The pod has requests or limits of its own, in spec.resources, which bound its containers'; they are not sized."
		return a
	}
	var findings []string
	advised := w.Values()
	for i := range advised {
		findings = append(findings, advised[i].Name+": "+sizeContainer(c, w, &advised[i], &a)+".")
	}
	a.Evidence = strings.Join(findings, " ")
	if len(a.Backtests) == 0 {
		a.Action = spokev1.ActionNoData
		return a
	}
	a.Advised.Containers = advised
	if !equality.Semantic.DeepEqual(a.Current.Containers, advised) {
		a.Action, a.Patch = spokev1.ActionPatch, w.ContainersPatch(advised)
		a.Saving = advice.PodRequests(a.Current.Containers).Minus(advice.PodRequests(advised)).Times(int64(w.Replicas)).List()
	}
	return a
}

// sizeContainer changes values, adds to a's risk and backtests, and returns the
// evidence.
func sizeContainer(c Config, w Workload, values *spokev1.ContainerValues, a *spokev1.Advice) string {
	usage, preset := w.Usage.Of(values.Name), sizing.Default
	if c.Values["preset"] == "cautious" {
		preset = sizing.Cautious
	}
	cpu, memory := newNeed(c, corev1.ResourceCPU, "cpu", preset.CPU, usage.CPU), newNeed(c, corev1.ResourceMemory, "mem", preset.Memory, usage.Memory)
	kill, killed := worstKill(c, usage.Kills, w.End, memory.usage.Peak())
	for _, n := range []*need{cpu, memory} {
		if n.usage.Length() < n.needed {
			a.AtRisk = a.AtRisk || killed
			return tooLittle(n.usage.Length(), n.needed)
		}
	}

	backtest := spokev1.Backtest{Container: values.Name, CPU: cpu.backtest(), Memory: memory.backtest()}
	a.Backtests = append(a.Backtests, backtest)
	evidence := []string{fmt.Sprintf("over %s, its busiest pod's %s and %s; fitted on the first half, the method was exceeded by %s of the later CPU samples and %s of the memory ones",
		span(memory.usage.Length()), cpu, memory, share(backtest.CPU), share(backtest.Memory))}
	if killed {
		memory.floor = kill.Bytes * c.number("oom-bump-ratio", 1.2)
		evidence = append(evidence, fmt.Sprintf("it was OOM-killed at %s on %s", format(corev1.ResourceMemory, kill.Bytes), kill.Time.UTC().Format(time.DateOnly)))
	}
	for _, n := range []*need{cpu, memory} {
		if n.pinned = scalesOn(w.Autoscaler, values.Name, n.name); n.pinned {
			evidence = append(evidence, fmt.Sprintf("its %s request stays, since the autoscaler %s measures against it", n.name, w.Autoscaler.Name))
		}
		a.AtRisk = a.AtRisk || n.isShort(c, *values)
		n.apply(c, values)
	}
	if cpu.keptForBursts {
		evidence = append(evidence, "its cpu request equals its limit, which is not cut below a core, as bursts would be throttled (limits: keep cuts the request alone)")
	}
	return strings.Join(evidence, "; ")
}

// worstKill returns the recent kill at the most memory. peak stands in for an
// amount that is not known.
func worstKill(c Config, kills []history.Kill, end time.Time, peak float64) (worst history.Kill, found bool) {
	since := end.Add(-c.duration("oom-history-length", defaultHistory))
	for _, kill := range kills {
		if kill.Bytes == 0 {
			kill.Bytes = peak
		}
		if c.OOMProtection() && kill.Time.After(since) && (!found || kill.Bytes > worst.Bytes) {
			worst, found = kill, true
		}
	}
	return worst, found
}

// scalesOn reports whether a new request would move the autoscaler's threshold.
func scalesOn(hpa *advice.Autoscaler, container string, name corev1.ResourceName) bool {
	if hpa == nil {
		return false
	}
	for _, metric := range hpa.Spec.Metrics {
		if m := metric.Resource; m != nil && m.Name == name && m.Target.Type == autoscalingv2.UtilizationMetricType {
			return true
		}
		if m := metric.ContainerResource; m != nil && m.Name == name && m.Container == container && m.Target.Type == autoscalingv2.UtilizationMetricType {
			return true
		}
	}
	return false
}

func share(r spokev1.BacktestResult) string {
	return percent(float64(r.Above) / float64(max(1, r.Samples)))
}
