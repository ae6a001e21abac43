package recommender

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

// bounds are the specs of the objects around a workload.
type bounds struct{ vertical, limits, quota, node string }

func (b bounds) around(t *testing.T, w Workload) Workload {
	if b.vertical != "" {
		w.Vertical = append(w.Vertical, parse[*VerticalAutoscaler](t, "{metadata: {name: vpa}, spec: {"+b.vertical+"}}"))
	}
	w.LimitRanges = append(w.LimitRanges, parse[*corev1.LimitRange](t, "{metadata: {name: range}, spec: {limits: ["+b.limits+"]}}"))
	w.Quotas = append(w.Quotas, &Quota{ResourceQuota: parse[*corev1.ResourceQuota](t, "{metadata: {name: quota}, "+b.quota+"}")})
	w.LargestNode = parse[corev1.ResourceList](t, b.node)
	return w
}

func TestResourceWithinBounds(t *testing.T) {
	const (
		large, small = "requests: {cpu: 1, memory: 1Gi}", "requests: {cpu: 100m, memory: 220Mi}"
		cut, raised  = "app: cpu 1 to 275m, memory 1Gi to 220Mi", "app: cpu 100m to 275m"
		full         = "hard: {requests.cpu: 1}}, status: {used: {requests.cpu: 400m}}"
	)
	for name, tc := range map[string]struct {
		resources      string
		bounds         bounds
		want, evidence string
	}{
		"a VPA":                   {large, bounds{vertical: "updatePolicy: {}"}, "", "memory is left to the VerticalPodAutoscaler vpa"},
		"a VPA that only advises": {large, bounds{vertical: "updatePolicy: {updateMode: 'Off'}"}, cut, ""},
		"a VPA for memory":        {large, bounds{vertical: "resourcePolicy: {containerPolicies: [{containerName: '*', controlledResources: [memory]}]}"}, "app: cpu 1 to 275m", ""},
		"a VPA for the others":    {large, bounds{vertical: "resourcePolicy: {containerPolicies: [{containerName: app, mode: 'Off'}, {containerName: '*'}]}"}, cut, ""},

		"a minimum": {large, bounds{limits: "{type: Container, min: {cpu: 500m, memory: 500M}}"}, "app: cpu 1 to 500m, memory 1Gi to 500M", "LimitRange range bounds its cpu"},
		"a ratio": {
			"{" + large + ", limits: {memory: 2Gi}}", bounds{limits: "{type: Container, maxLimitRequestRatio: {memory: 4}}"}, "app: cpu 1 to 275m, memory 1Gi to 512Mi", "",
		},
		"a maximum": {
			small, bounds{limits: "{type: Container, max: {cpu: 250m}, default: {cpu: 200m}}"}, "app: cpu 100m to 250m, cpu limit none to 250m", "",
		},
		"a default limit under the advice": {small, bounds{limits: "{type: Container, default: {cpu: 200m}}"}, raised + ", cpu limit none to 1075m", ""},
		"defaults that fit":                {"", bounds{limits: "{type: Container, defaultRequest: {cpu: 275m, memory: 220Mi}, default: {memory: 1Gi}}"}, "", ""},
		"a minimum for the pod":            {large, bounds{limits: "{type: Pod, min: {cpu: 500m}}"}, "app: memory 1Gi to 220Mi", "would refuse pods that request 275m"},

		"room for the pods and one more": {small, bounds{quota: "spec: {hard: {cpu: 1}}, status: {used: {cpu: 375m}}"}, raised, ""},
		"no room for the one more":       {small, bounds{quota: "spec: {" + full}, "", "ResourceQuota quota has no room"},
		"a cut in a full quota":          {large, bounds{quota: "spec: {" + full}, cut, ""},
		"a quota of other pods":          {small, bounds{quota: "spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}, " + full}, raised, ""},
		"a quota of Jobs":                {small, bounds{quota: "spec: {scopes: [Terminating], " + full}, raised, ""},
		"small nodes":                    {small, bounds{node: "cpu: 250m"}, "", "no node is large enough"},
	} {
		t.Run(name, func(t *testing.T) {
			g, a := NewWithT(t), Resource(config(t, ""), tc.bounds.around(t, workload(t, 2, tc.resources)))
			g.Expect(advice.Change(a.Current, a.Advised)).To(Equal(tc.want))
			g.Expect(a.Patch == nil).To(Equal(tc.want == ""))
			g.Expect(a.Evidence).To(ContainSubstring(tc.evidence))
		})
	}
}

func TestASavingIsOfWhatThePodsHaveInWholeMiB(t *testing.T) {
	w := bounds{limits: "{type: Container, defaultRequest: {cpu: 1}}"}.around(t, workload(t, 2, "requests: {memory: 0.1Gi}"))
	saving := Resource(config(t, ""), w).Saving
	NewWithT(t).Expect([]string{saving.Cpu().String(), saving.Memory().String()}).To(Equal([]string{"1450m", "-235Mi"}))
}

func TestWorkloadsShareAQuota(t *testing.T) {
	g := NewWithT(t)
	first := bounds{quota: "spec: {hard: {cpu: 1}}, status: {used: {cpu: 200m}}"}.around(t, workload(t, 2, "requests: {cpu: 100m, memory: 220Mi}"))
	second := workload(t, 2, "requests: {cpu: 100m, memory: 220Mi}")
	second.Ref.Name, second.Quotas = "web", first.Quotas
	g.Expect(Resource(config(t, ""), first).Action).To(Equal(spokev1.ActionPatch))
	g.Expect(Resource(config(t, ""), second)).To(And(HaveField("Action", spokev1.ActionNone), HaveField("AtRisk", true)))
}

func TestReplicasWithinBounds(t *testing.T) {
	for _, tc := range []struct {
		bounds         bounds
		want, evidence string
	}{
		{bounds{quota: "spec: {hard: {pods: 10}}, status: {used: {pods: 7}}"}, "replicas 2 to 5", "has room for 5 replicas"},
		{bounds{quota: "spec: {hard: {memory: 1Gi}}, status: {used: {memory: 2Gi}}"}, "", "has room for 2 replicas"},
		{bounds{vertical: "updatePolicy: {updateMode: Initial}"}, "", "VerticalPodAutoscaler vpa sets"},
	} {
		g, a := NewWithT(t), Replicas(config(t, ""), tc.bounds.around(t, workload(t, 2, "requests: {cpu: 100m, memory: 220Mi}")))
		g.Expect(advice.Change(a.Current, a.Advised)).To(Equal(tc.want))
		g.Expect(a.Evidence).To(ContainSubstring(tc.evidence))
	}
}

func TestAnAutoscalersMaximumFitsTheQuota(t *testing.T) {
	w := bounds{quota: "spec: {hard: {pods: 8}}, status: {used: {pods: 2}}"}.around(t, workload(t, 2, "requests: {cpu: 100m, memory: 220Mi}"))
	scaledOn(corev1.ResourceCPU)(&w)
	NewWithT(t).Expect(HPA(config(t, ""), w).Advised.Autoscaler.MaxReplicas).To(BeEquivalentTo(8))
}

func TestATemplateThatRolloutsShareIsNotSized(t *testing.T) {
	g, w := NewWithT(t), workload(t, 2, "requests: {cpu: 1, memory: 1Gi}")
	w.TemplateUsers = []string{"api"}
	g.Expect(Resource(config(t, ""), w).Action).To(Equal(spokev1.ActionPatch))
	w.TemplateUsers = []string{"api", "api-batch"}
	g.Expect(Resource(config(t, ""), w)).To(And(HaveField("Action", spokev1.ActionNone), HaveField("Evidence", ContainSubstring("api-batch"))))
}
