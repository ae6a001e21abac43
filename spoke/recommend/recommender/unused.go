package recommender

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// A patch cannot delete an object, so these only cordon or label it. Both can be taken back with no loss.
const (
	cordon     = `{"spec":{"unschedulable":true}}`
	markUnused = `{"metadata":{"labels":{"hubward.dev/unused":"true"}}}`
)

// Await holds back the advice to remove an object until it has been unused for long enough.
func Await(c Config, a spokev1.Advice, since, now time.Time) spokev1.Advice {
	if a.Action != spokev1.ActionDelete {
		return a
	}
	a.UnusedSince = new(metav1.NewTime(since))
	a.Evidence += " It has been found so since " + since.UTC().Format(minutes) + "."
	if due := since.Add(c.duration("unused-for", 7*day)); now.Before(due) {
		return Keep(a, "Its removal is advised if that lasts until a run after "+due.UTC().Format(minutes)+".")
	}
	return a
}

const minutes = "2006-01-02 15:04 UTC"

// Keep turns the advice to remove an object into none, and adds why.
func Keep(a spokev1.Advice, why string) spokev1.Advice {
	a.Action, a.Advised, a.Saving, a.Patch, a.Evidence = spokev1.ActionNone, a.Current, nil, nil, a.Evidence+" "+why
	return a
}

// Node is a node with what runs on it.
type Node struct {
	Ref          spokev1.TargetReference
	ControlPlane bool
	Allocatable  savings.Amounts

	// Pods counts those that would have to move, and Requested is all pods' sum.
	Pods      int
	Requested savings.Amounts

	Usage history.Node
}

// IdleNode advises removing a node that runs only DaemonSets' pods, or that is
// under every threshold which is set. It knows nothing of the other nodes.
func IdleNode(c Config, n Node) spokev1.Advice {
	v := candidate{n.Ref, n.Allocatable, cordon}
	switch {
	case n.ControlPlane:
		return v.keep("It is part of the control plane.")
	case n.Pods == 0:
		return v.remove("It runs no pods but DaemonSets' and static ones.")
	}
	cores, bytes := n.Allocatable.Cores(), float64(n.Allocatable.MemoryBytes)
	return v.evaluate(c, "It runs "+text.Count(n.Pods, "pod"), []gauge{
		{key: "cpu-request-utilization", what: "CPU requests", value: n.Requested.Cores(), of: cores},
		{key: "memory-request-utilization", what: "memory requests", value: float64(n.Requested.MemoryBytes), of: bytes},
		{key: "cpu-usage-utilization", what: "CPU usage", series: n.Usage.CPU, percentile: c.number("cpu-percentile", 0.99), of: cores},
		{key: "memory-usage-utilization", what: "memory usage", series: n.Usage.Memory, percentile: c.number("memory-percentile", 0.99), of: bytes},
	}, percent)
}

// PersistentVolume is a volume with what uses it.
type PersistentVolume struct {
	Ref   spokev1.TargetReference
	Bytes int64
	Phase corev1.PersistentVolumePhase

	// Claim is namespace/name, or empty.
	Claim string

	// Pods counts those that name the claim, ended ones included.
	Pods int

	// Workload is one whose next pod would use the claim, or empty.
	Workload string
}

// Volume advises removing a volume that no pod or workload names.
func Volume(pv PersistentVolume) spokev1.Advice {
	v := candidate{pv.Ref, savings.Amounts{StorageBytes: pv.Bytes}, markUnused}
	switch {
	case pv.Claim == "":
		return v.remove("No claim is bound to it.")
	case pv.Phase == corev1.VolumeReleased || pv.Phase == corev1.VolumeFailed:
		return v.remove("Its claim " + pv.Claim + " was deleted. It may still hold data.")
	case pv.Pods == 0 && pv.Workload != "":
		return v.keep("Its claim " + pv.Claim + " belongs to the " + pv.Workload + ", though no pod uses it at present.")
	case pv.Pods == 0:
		return v.remove("No pod, Deployment, StatefulSet or CronJob uses its claim " + pv.Claim + ". It may still hold data.")
	}
	return v.keep("Its claim " + pv.Claim + " is used by " + text.Count(pv.Pods, "pod") + ".")
}

// Frontend is a Service with its pods and endpoints.
type Frontend struct {
	Ref  spokev1.TargetReference
	Type corev1.ServiceType

	// Pods counts those that its selector matches, ready or not.
	Pods         int
	HasEndpoints bool

	Traffic history.Traffic
}

// Service advises removing a Service that leads nowhere, or whose pods' traffic
// is under every threshold which is set.
func Service(c Config, s Frontend) spokev1.Advice {
	v := candidate{s.Ref, savings.Amounts{}, markUnused}
	if s.Type == corev1.ServiceTypeLoadBalancer {
		v.size.LoadBalancers = 1
	}
	switch {
	case s.Type == corev1.ServiceTypeExternalName:
		return v.keep("It is only a name for another host.")
	case s.Pods == 0 && s.HasEndpoints:
		return v.keep("It has endpoints.")
	case s.Pods == 0:
		return v.remove("It has no endpoints, and selects no pod.")
	}
	return v.evaluate(c, "It selects "+text.Count(s.Pods, "pod"), []gauge{
		{key: "net-receive-bytes", what: "traffic in", series: s.Traffic.Received, percentile: c.number("net-receive-percentile", 0.95), of: 1},
		{key: "net-transfer-bytes", what: "traffic out", series: s.Traffic.Sent, percentile: c.number("net-transfer-percentile", 0.95), of: 1},
	}, func(rate float64) string { return decimal(rate) + " B/s" })
}

// candidate is an object that may be unused, with what removing it would save.
type candidate struct {
	ref   spokev1.TargetReference
	size  savings.Amounts
	patch string
}

func (v candidate) keep(evidence string) spokev1.Advice {
	values := spokev1.Values{Capacity: v.size.List()}
	return spokev1.Advice{Action: spokev1.ActionNone, Evidence: evidence, Current: values, Advised: values}
}

func (v candidate) remove(evidence string) spokev1.Advice {
	nothing := corev1.ResourceList{}
	for name := range v.size.List() {
		nothing[name] = *nothing.Name(name, "")
	}
	return spokev1.Advice{
		Action: spokev1.ActionDelete, Evidence: evidence, Saving: v.size.Rounded().List(),
		Current: spokev1.Values{Capacity: v.size.List()}, Advised: spokev1.Values{Capacity: nothing},
		Patch: advice.NewPatch(v.ref, advice.MergePatch, json.RawMessage(v.patch)),
	}
}

// gauge is one measurement: a value, or a percentile of a series. It is divided by of, and compared with
// the threshold in the config under key.
type gauge struct {
	key, what  string
	value      float64
	series     sizing.Series
	percentile float64
	of         float64
}

// evaluate advises removal if at least one threshold is set, and the object is under all that are.
func (v candidate) evaluate(c Config, lead string, gauges []gauge, show func(float64) string) spokev1.Advice {
	var findings []string
	for _, g := range gauges {
		threshold := c.number(g.key, 0)
		if threshold == 0 {
			continue
		}
		if g.percentile > 0 {
			d := g.series.Last(c.history()).Distribution()
			if needed := c.needed(c.history()); d.Length() < needed {
				return spokev1.Advice{Action: spokev1.ActionNoData, Evidence: lead + ". " + tooLittle(d.Length(), needed) + "."}
			}
			g.value, g.what = d.Quantile(g.percentile), level(g.percentile)+" "+g.what
		}
		if g.of == 0 {
			return v.keep(lead + ", and reports no capacity.")
		}
		if g.value/g.of > threshold {
			return v.keep(fmt.Sprintf("%s, with %s at %s, above %s.", lead, g.what, show(g.value/g.of), show(threshold)))
		}
		findings = append(findings, fmt.Sprintf("%s at %s", g.what, show(g.value/g.of)))
	}
	if findings == nil {
		return v.keep(lead + ".")
	}
	return v.remove(lead + ", with only " + strings.Join(findings, ", ") + ".")
}
