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
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// Workload is a workload with what is known of it.
type Workload struct {
	*advice.Workload

	// Autoscaler is nil if it has none.
	Autoscaler *advice.Autoscaler

	Vertical []*VerticalAutoscaler

	// TemplateUsers are the Rollouts that refer to its pod template.
	TemplateUsers []string

	// LimitRanges and Quotas are those of its namespace.
	LimitRanges []*corev1.LimitRange
	Quotas      []*Quota

	// LargestNode is the most of each resource that any node can allocate. It may be empty.
	LargestNode corev1.ResourceList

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
	if len(w.TemplateUsers) > 1 {
		a.Evidence = "The Rollouts " + text.Some(w.TemplateUsers, 5) + " share one pod template, so a size that suits one could starve another."
		return a
	}
	var findings []string
	admitted, advised := w.admitted(), w.admitted()
	for i := range advised {
		findings = append(findings, advised[i].Name+": "+sizeContainer(c, w, i, &advised[i], &a)+".")
	}
	for _, name := range advice.Sized {
		if why := w.whyRefused(name, sizeOf(admitted, name), sizeOf(advised, name)); why != "" {
			findings = append(findings, fmt.Sprintf("Its %s stays, since %s.", name, why))
			for i := range advised {
				restore(advised[i], admitted[i], name)
			}
		}
	}
	a.Evidence = strings.Join(findings, " ")
	if len(a.Backtests) == 0 {
		a.Action = spokev1.ActionNoData
		return a
	}
	a.Advised.Containers = w.template(advised)
	if !equality.Semantic.DeepEqual(a.Current.Containers, a.Advised.Containers) {
		a.Action, a.Patch = spokev1.ActionPatch, w.ContainersPatch(a.Advised.Containers)
		a.Saving = advice.PodRequests(admitted).Minus(advice.PodRequests(advised)).Times(int64(w.Replicas)).Rounded().List()
	}
	return a
}

// whyRefused says why pods of a new size would not be admitted or scheduled. If they would, it reserves their quota.
func (w Workload) whyRefused(name corev1.ResourceName, before, after podSize) string {
	if before == after {
		return ""
	}
	pods := "pods that request " + format(name, after.request)
	if limitRange := w.podRange(name, after); limitRange != "" {
		return "the LimitRange " + limitRange + " would refuse " + pods
	}
	if largest := amountOf(w.LargestNode, name); largest > 0 && after.request > max(largest, before.request) {
		return "no node is large enough for " + pods
	}
	if quota := w.growPods(name, before, after); quota != "" {
		return "the ResourceQuota " + quota + " has no room to roll out " + pods
	}
	return ""
}

// sizeContainer changes the values of the i-th container, adds to a's risk and backtests, and returns the
// evidence.
func sizeContainer(c Config, w Workload, i int, values *spokev1.ContainerValues, a *spokev1.Advice) string {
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
	memory.heap = w.Containers[i].Heap
	for _, n := range []*need{cpu, memory} {
		if autoscaler := w.setBy(values.Name, n.name); autoscaler != "" {
			evidence = append(evidence, fmt.Sprintf("its %s is left to the VerticalPodAutoscaler %s", n.name, autoscaler))
			continue
		}
		a.AtRisk = a.AtRisk || n.isShort(c, *values)
		evidence = append(evidence, sizeResource(c, w, n, values)...)
	}
	return strings.Join(evidence, "; ")
}

// sizeResource changes one resource in values, and says what has bounded the change.
func sizeResource(c Config, w Workload, n *need, values *spokev1.ContainerValues) (evidence []string) {
	before := *values.DeepCopy()
	if n.pinned = scalesOn(w.Autoscaler, values.Name, n.name); n.pinned {
		evidence = append(evidence, fmt.Sprintf("its %s request stays, since the autoscaler %s measures against it", n.name, w.Autoscaler.Name))
	}
	if n.apply(c, values); n.keptFor != "" {
		evidence = append(evidence, n.keptFor)
	}
	if !differs(before, *values, n.name) {
		return evidence
	}
	if limitRange := w.clamp(*values, n.name); limitRange != "" {
		evidence = append(evidence, fmt.Sprintf("the LimitRange %s bounds its %s", limitRange, n.name))
		if n.pinned && !advice.Requests(before)[n.name].Equal(values.Requests[n.name]) {
			restore(*values, before, n.name)
		}
	}
	return evidence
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
