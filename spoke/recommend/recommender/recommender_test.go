package recommender

import (
	"math"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

const steps = 600

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), &value)).To(Succeed())
	return value
}

func config(t *testing.T, values string) Config {
	return Config{Values: parse[map[string]spokev1.ConfigValue](t, values), Tolerance: 0.1}
}

// workload uses 200m, with one burst to a core, and 200Mi in each replica.
func workload(t *testing.T, replicas int32, resources string) Workload {
	load := func(each, burst float64) history.Load {
		busiest := slices.Repeat(sizing.Series{each}, steps)
		busiest[0] = burst
		return history.Load{Busiest: busiest, Total: slices.Repeat(sizing.Series{each * float64(replicas)}, steps)}
	}
	return Workload{
		Workload: &advice.Workload{
			Ref: spokev1.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "api"}, Replicas: replicas,
			Containers: []advice.Container{{Name: "app", Resources: parse[corev1.ResourceRequirements](t, resources)}},
		},
		Usage: history.Workload{"app": {CPU: load(0.2, 1), Memory: load(200*savings.MiB, 200*savings.MiB)}},
		End:   time.Now(),
	}
}

func killed(mib float64, ago time.Duration) func(*Workload) {
	return func(w *Workload) {
		w.Usage["app"].Kills = []history.Kill{{Time: w.End.Add(-ago), Bytes: mib * savings.MiB}}
	}
}

func heap(mib float64) func(*Workload) {
	return func(w *Workload) { w.Containers[0].Heap = mib * savings.MiB }
}

func scaledOn(name corev1.ResourceName, also ...func(*Workload)) func(*Workload) {
	return func(w *Workload) {
		w.Autoscaler = advice.NewAutoscaler(w.Ref, spokev1.AutoscalerValues{MinReplicas: 1, MaxReplicas: 5, CPUUtilization: 70})
		w.Autoscaler.Spec.Metrics[0].Resource.Name = name
		for _, f := range also {
			f(w)
		}
	}
}

func TestResource(t *testing.T) {
	const fitting = "requests: {cpu: 275m, memory: 220Mi}"
	for name, tc := range map[string]struct {
		resources, config string
		change            func(*Workload)
		want              string
		atRisk            bool
	}{
		"no requests":                          {resources: "", want: "app: cpu none to 275m, memory none to 220Mi", atRisk: true},
		"within the tolerance":                 {resources: "requests: {cpu: 300m, memory: 205Mi}"},
		"usage above the request":              {resources: "requests: {cpu: 275m, memory: 194Mi}", config: "mem-request-margin-fraction: '0'", want: "app: memory 194Mi to 200Mi", atRisk: true},
		"usage 2% above the request":           {resources: "requests: {cpu: 275m, memory: 196Mi}", config: "mem-request-margin-fraction: '0'"},
		"cautious":                             {resources: fitting, config: "preset: cautious", want: "app: memory 220Mi to 264Mi"},
		"a limit falls with its request":       {resources: "{requests: {cpu: 275m, memory: 1Gi}, limits: {memory: 2Gi}}", config: "limits: scale", want: "app: memory 1Gi to 220Mi, memory limit 2Gi to 440Mi"},
		"a memory limit stays by default":      {resources: "{requests: {cpu: 275m, memory: 1Gi}, limits: {memory: 2Gi}}", want: "app: memory 1Gi to 220Mi"},
		"and so does a request that equals it": {resources: "{requests: {cpu: 275m, memory: 1Gi}, limits: {memory: 1Gi}}"},
		"a heap":                               {resources: "{requests: {cpu: 275m, memory: 4Gi}, limits: {memory: 4Gi}}", config: "limits: scale", change: heap(1024), want: "app: memory 4Gi to 1280Mi, memory limit 4Gi to 1280Mi"},
		"a heap, with no limit":                {resources: "requests: {cpu: 275m, memory: 4Gi}", change: heap(1024), want: "app: memory 4Gi to 1280Mi"},
		"a heap raises no request":             {resources: fitting, config: "limits: set", change: heap(1024), want: "app: cpu limit none to 1075m, memory limit none to 1280Mi"},
		"a heap of unknown size":               {resources: "requests: {cpu: 275m, memory: 4Gi}", config: "limits: set", change: heap(math.Inf(1)), want: "app: cpu limit none to 1075m"},
		"but not under the peak":               {resources: "{requests: {cpu: 1, memory: 220Mi}, limits: {cpu: 2}}", want: "app: cpu 1 to 275m, cpu limit 2 to 1075m"},
		"equal ones stay equal":                {resources: "{requests: {cpu: 4, memory: 220Mi}, limits: {cpu: 4}}", want: "app: cpu 4 to 1075m, cpu limit 4 to 1075m"},
		"a limit alone is the request too":     {resources: "{requests: {cpu: 275m}, limits: {memory: 1Gi}}", config: "limits: scale", want: "app: memory none to 220Mi, memory limit 1Gi to 220Mi"},
		"limits: set":                          {resources: fitting, config: "limits: set", want: "app: cpu limit none to 1075m, memory limit none to 220Mi"},
		"limits: keep":                         {resources: "{requests: {cpu: 50m, memory: 220Mi}, limits: {cpu: 100m}}", config: "limits: keep", want: "app: cpu 50m to 100m", atRisk: true},
		"a kill":                               {resources: "{" + fitting + ", limits: {memory: 1000Mi}}", change: killed(1000, time.Hour), want: "app: memory 220Mi to 1220Mi, memory limit 1000Mi to 1220Mi", atRisk: true},
		"a kill of unknown size":               {resources: fitting, change: killed(0, time.Hour), want: "app: memory 220Mi to 260Mi", atRisk: true},
		"no cut after a kill":                  {resources: "requests: {cpu: 275m, memory: 4Gi}", change: killed(300, time.Hour)},
		"an old kill":                          {resources: fitting, change: killed(1000, 8*day)},
		"oom-protection: false":                {resources: fitting, config: "oom-protection: 'false'", change: killed(1000, time.Hour)},
		"an autoscaler on CPU":                 {resources: "requests: {cpu: 4, memory: 1Gi}", change: scaledOn(corev1.ResourceCPU), want: "app: memory 1Gi to 220Mi"},
		"a kill under one on memory": {
			resources: "{requests: {cpu: 275m}, limits: {memory: 500Mi}}", change: scaledOn(corev1.ResourceMemory, killed(500, time.Hour)),
			want: "app: memory none to 500Mi, memory limit 500Mi to 620Mi", atRisk: true,
		},
		"an autoscaler on an amount": {
			resources: "requests: {cpu: 4, memory: 220Mi}", want: "app: cpu 4 to 275m",
			change: scaledOn(corev1.ResourceCPU, func(w *Workload) {
				w.Autoscaler.Spec.Metrics[0].Resource.Target.Type = autoscalingv2.AverageValueMetricType
			}),
		},
		"a new container is left as it is": {
			resources: "requests: {cpu: 4, memory: 220Mi}", want: "app: cpu 4 to 275m",
			change: func(w *Workload) { w.Containers = append(w.Containers, advice.Container{Name: "new"}) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), workload(t, 1, tc.resources)
			if tc.change != nil {
				tc.change(&w)
			}
			a := Resource(config(t, tc.config), w)
			g.Expect(advice.Change(a.Current, a.Advised)).To(Equal(tc.want))
			g.Expect(a.Action).To(Equal(map[bool]spokev1.Action{true: spokev1.ActionNone, false: spokev1.ActionPatch}[tc.want == ""]))
			g.Expect(a.AtRisk).To(Equal(tc.atRisk))

			w.Containers[0].Resources = corev1.ResourceRequirements{Requests: a.Advised.Containers[0].Requests, Limits: a.Advised.Containers[0].Limits}
			g.Expect(Resource(config(t, tc.config), w).Action).To(Equal(spokev1.ActionNone), "once followed, the advice must stand")
		})
	}
}

func TestACPULimitLeavesRoomForBursts(t *testing.T) {
	for _, tc := range []struct{ resources, config, want, evidence string }{
		{"{requests: {cpu: 1, memory: 220Mi}, limits: {cpu: 2}}", "", "app: cpu 1 to 15m, cpu limit 2 to 1", ""},
		{"{requests: {cpu: 250m, memory: 220Mi}, limits: {cpu: 500m}}", "", "app: cpu 250m to 15m", ""},
		{"{requests: {cpu: 4, memory: 220Mi}, limits: {cpu: 4}}", "", "app: cpu 4 to 1, cpu limit 4 to 1", "not cut below a core"},
		{"{requests: {cpu: 500m, memory: 220Mi}, limits: {cpu: 500m}}", "", "", "not cut below a core"},
		{"{requests: {cpu: 500m, memory: 220Mi}, limits: {cpu: 500m}}", "limits: keep", "app: cpu 500m to 15m", ""},
		{"{requests: {cpu: 15m}, limits: {memory: 220Mi}}", "limits: set", "app: cpu limit none to 1", ""},
	} {
		g, w := NewWithT(t), workload(t, 1, tc.resources)
		w.Usage["app"].CPU.Busiest = slices.Repeat(sizing.Series{0.005}, steps)
		a := Resource(config(t, tc.config), w)
		g.Expect(advice.Change(a.Current, a.Advised)).To(Equal(tc.want), tc.resources)
		g.Expect(a.Evidence).To(ContainSubstring(tc.evidence), tc.resources)
	}
}

func TestReplicas(t *testing.T) {
	for name, tc := range map[string]struct {
		replicas                int32
		requests, config        string
		want, evidence, savings string
	}{
		"down to the target":         {10, "cpu: 1, memory: 2Gi", "", "replicas 10 to 4", "takes 4 replicas", "6"},
		"memory limits the cut":      {10, "cpu: 1, memory: 512Mi", "", "replicas 10 to 8", "their memory", "2"},
		"a second replica stays":     {3, "cpu: 8, memory: 8Gi", "", "replicas 3 to 2", "", "8"},
		"unless it need not":         {3, "cpu: 8, memory: 8Gi", "default-min-replicas: '1'", "replicas 3 to 1", "", "16"},
		"none added within requests": {2, "cpu: 250m, memory: 220Mi", "", "", "None is added", "0"},
		"added above them":           {2, "cpu: 100m, memory: 220Mi", "", "replicas 2 to 8", "", "-600m"},
		"no request":                 {2, "memory: 1Gi", "", "", "requests no CPU", "0"},
		"scaled to zero":             {0, "cpu: 1", "", "", "scaled to zero", "0"},
		"too little history":         {9, "cpu: 1", "min-history-length: 72h", "", "has 2.1 days of its history, and 3 days is needed", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			a := Replicas(config(t, tc.config), workload(t, tc.replicas, "requests: {"+tc.requests+"}"))
			g.Expect(advice.Change(a.Current, a.Advised)).To(Equal(tc.want))
			g.Expect(a.Evidence).To(ContainSubstring(tc.evidence))
			g.Expect(a.Saving.Cpu().String()).To(Equal(tc.savings))
		})
	}
}

func TestIdleNode(t *testing.T) {
	size, tenth := savings.Amounts{Millicores: 8000, MemoryBytes: 32 * savings.GiB}, savings.Amounts{Millicores: 800, MemoryBytes: 16 * savings.GiB}
	for name, tc := range map[string]struct {
		node   Node
		config string
		want   spokev1.Action
	}{
		"empty":                  {Node{}, "", spokev1.ActionDelete},
		"the control plane":      {Node{ControlPlane: true}, "", spokev1.ActionNone},
		"a pod":                  {Node{Pods: 1}, "", spokev1.ActionNone},
		"under its threshold":    {Node{Pods: 1, Requested: tenth}, "cpu-request-utilization: '0.2'", spokev1.ActionDelete},
		"under only one of two":  {Node{Pods: 1, Requested: tenth}, "{cpu-request-utilization: '0.2', memory-request-utilization: '0.2'}", spokev1.ActionNone},
		"no history is not idle": {Node{Pods: 1}, "cpu-usage-utilization: '0.2'", spokev1.ActionNoData},
	} {
		t.Run(name, func(t *testing.T) {
			tc.node.Allocatable = size
			NewWithT(t).Expect(IdleNode(config(t, tc.config), tc.node).Action).To(Equal(tc.want))
		})
	}
}
