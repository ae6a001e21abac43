package adoption

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

// live has two replicas, which are limited to a GiB.
func live(t *testing.T, kind, metadata, spec, status string) *advice.Live {
	t.Helper()
	obj := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: %s, metadata: {name: api, generation: 2, %s}, status: {%s},
spec: {replicas: 2, template: {spec: {containers: [{name: app, resources: {limits: {memory: 1Gi}}}]}}, %s}}`, kind, metadata, status, spec), obj)).To(Succeed())
	l, err := advice.NewLive(t.Context(), nil, obj)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return l
}

func limited(t *testing.T, memory string) (values spokev1.Values) {
	NewWithT(t).Expect(yaml.Unmarshal([]byte("containers: [{name: app, limits: {memory: "+memory+"}}]"), &values)).To(Succeed())
	return values
}

func TestNextPhase(t *testing.T) {
	const (
		done   = "observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2"
		failed = "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]"

		rolling, watching, adopted, undone = spokev1.AdoptionRollingOut, spokev1.AdoptionWatching, spokev1.AdoptionAdopted, spokev1.AdoptionUndone
	)
	limits := spokev1.AutoAdoption{RolloutTimeout: metav1.Duration{Duration: time.Hour}, Watch: metav1.Duration{Duration: 24 * time.Hour}}
	for name, tc := range map[string]struct {
		status, before, after string
		phase, want           spokev1.AdoptionPhase
		age, killedAfter      time.Duration
	}{
		"rolled out":                          {done, "2Gi", "1Gi", rolling, watching, 0, 0},
		"a status of the generation before":   {"observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2", "2Gi", "1Gi", rolling, rolling, 0, 0},
		"old pods are the ready ones":         {"observedGeneration: 2, replicas: 4, updatedReplicas: 2, readyReplicas: 2", "2Gi", "1Gi", rolling, rolling, 0, 0},
		"too slow":                            {"", "2Gi", "1Gi", rolling, undone, 2 * time.Hour, 0},
		"failed":                              {"observedGeneration: 2, " + failed, "2Gi", "1Gi", rolling, undone, 0, 0},
		"someone's later rollout fails":       {"observedGeneration: 2, " + failed, "2Gi", "1Gi", watching, watching, 2 * time.Hour, 0},
		"killed":                              {done, "2Gi", "1Gi", watching, undone, time.Hour, time.Minute},
		"killed before the change":            {done, "2Gi", "1Gi", watching, watching, time.Hour, -time.Minute},
		"killed though it was given more":     {done, "512Mi", "1Gi", watching, watching, time.Hour, time.Minute},
		"killed after someone else's change":  {done, "4Gi", "2Gi", watching, spokev1.AdoptionReverted, time.Hour, time.Minute},
		"nothing happens for the whole watch": {done, "2Gi", "1Gi", watching, adopted, 25 * time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			record := &advice.Record{Time: metav1.Now(), Before: limited(t, tc.before), After: limited(t, tc.after)}
			record.Phase = tc.phase
			var kills []oom.Kill
			if tc.killedAfter != 0 {
				kills = []oom.Kill{{Source: oom.Source{Container: "app"}, Time: record.Time.Add(tc.killedAfter)}}
			}
			phase, _ := nextPhase(limits, live(t, "Deployment", "", "", tc.status), record, harm(limits, record, kills, nil), record.Time.Add(tc.age))
			NewWithT(t).Expect(phase).To(Equal(tc.want))
		})
	}
}

func TestWhyNotAdoptable(t *testing.T) {
	const resource, replicas = spokev1.RecommenderResource, spokev1.RecommenderReplicas
	for _, tc := range []struct {
		kind, metadata, spec string
		recommender, other   spokev1.RecommenderName
		want                 string
	}{
		{"Deployment", "labels: {app.kubernetes.io/instance: shop}", "", resource, replicas, "^$"},
		{"Deployment", "", "", replicas, replicas, "^$"},
		{"Deployment", "managedFields: [{manager: argocd-controller}]", "", resource, "", "Argo CD"},
		{"Deployment", "labels: {helm.toolkit.fluxcd.io/name: shop}", "", resource, "", "Flux"},
		{"StatefulSet", "ownerReferences: [{kind: Function, name: enrich, controller: true}]", "", resource, "", "the Function enrich"},
		{"Deployment", "annotations: {hubward.dev/managed: 'false'}", "", resource, "", "annotation"},
		{"Deployment", `annotations: {hubward.dev/adopted-resource: '{"phase": "Adopted", "rule": "rival"}'}`, "", resource, "", "the rule rival"},
		{"DaemonSet", "labels: {app.kubernetes.io/managed-by: hubward}", "", resource, "", "Hubward manages"},
		{"Deployment", "", "paused: true", resource, "", "paused"},
		{"StatefulSet", "", "updateStrategy: {type: OnDelete}", resource, "", "does not replace"},
		{"Deployment", "", "", replicas, resource, "the same capacity"},
		{"StatefulSet", "", "", replicas, "", "quorum"},
	} {
		rule := &spokev1.RecommendationRule{Spec: spokev1.RecommendationRuleSpec{Recommenders: []spokev1.Recommender{{Name: tc.recommender}, {Name: tc.other}}}}
		NewWithT(t).Expect(whyNotAdoptable(rule, tc.recommender, live(t, tc.kind, tc.metadata, tc.spec, ""), func(string) bool { return true })).To(MatchRegexp(tc.want), "%+v", tc)
	}
}

func TestHeldStatus(t *testing.T) {
	const (
		ready   = "replicas: 2, updatedReplicas: 2, readyReplicas: 2"
		ailing  = "replicas: 2, updatedReplicas: 2, readyReplicas: 1"
		rolling = `annotations: {hubward.dev/adopted-resource: '{"phase": "RollingOut", "rule": "%s"}'}`
	)
	for name, tc := range map[string]struct {
		metadata, status string
		atRisk           bool
		want             spokev1.AdoptionPhase
	}{
		"ready":                         {"", ready, false, ""},
		"someone else's rollout":        {"", "replicas: 3, updatedReplicas: 1, readyReplicas: 2", false, spokev1.AdoptionHeld},
		"a pod is not ready":            {"", ailing, false, spokev1.AdoptionHeld},
		"perhaps for want of memory":    {"", ailing, true, ""},
		"this rule's step is under way": {fmt.Sprintf(rolling, "mine"), ready, false, spokev1.AdoptionRollingOut},
		"a deleted rule's step":         {fmt.Sprintf(rolling, "gone"), ready, false, ""},
		"the spoke itself":              {"labels: {app.kubernetes.io/part-of: hubward}", ready, false, spokev1.AdoptionHeld},
	} {
		t.Run(name, func(t *testing.T) {
			rule, rec := &spokev1.RecommendationRule{}, &spokev1.Recommendation{}
			rule.Name, rec.Spec.Recommender, rec.Status.AtRisk = "mine", spokev1.RecommenderResource, tc.atRisk
			workload := live(t, "Deployment", tc.metadata, "", tc.status)
			var phase spokev1.AdoptionPhase
			if held := heldStatus(rule, rec, workload, func(string) bool { return false }); held != nil {
				phase = held.Phase
			}
			NewWithT(t).Expect(phase).To(Equal(tc.want))
		})
	}
}

func TestARolloutMayWaitAtItsSteps(t *testing.T) {
	g, start := NewWithT(t), time.Now()
	limits := spokev1.AutoAdoption{RolloutTimeout: metav1.Duration{Duration: time.Hour}, Watch: metav1.Duration{Duration: 24 * time.Hour}}
	record := &advice.Record{Time: metav1.NewTime(start), Before: limited(t, "2Gi"), After: limited(t, "1Gi")}
	record.Phase = spokev1.AdoptionRollingOut
	after := func(age time.Duration, status string) spokev1.AdoptionPhase {
		rollout := live(t, "Deployment", "", "", status)
		rollout.Ref = spokev1.TargetReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout"}
		rollout.TemplateRef = rollout.Ref
		noteProgress(limits, rollout, record, start.Add(age))
		phase, _ := nextPhase(limits, rollout, record, "", start.Add(age))
		return phase
	}
	const preview = "observedGeneration: '2', replicas: 4, updatedReplicas: 2, readyReplicas: 2"
	g.Expect(after(2*time.Hour, "observedGeneration: '1'")).To(Equal(spokev1.AdoptionUndone), "its controller does not run")
	g.Expect(after(2*time.Hour, preview)).To(Equal(spokev1.AdoptionRollingOut))
	g.Expect(after(48*time.Hour, preview)).To(Equal(spokev1.AdoptionRollingOut))
	g.Expect(after(48*time.Hour, preview+", conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]")).To(Equal(spokev1.AdoptionUndone))
	g.Expect(after(49*time.Hour, "observedGeneration: '2', replicas: 2, updatedReplicas: 2, readyReplicas: 2")).To(Equal(spokev1.AdoptionWatching), "the watch starts at the promotion")
}

func TestAReferencedTemplateMayExemptItself(t *testing.T) {
	workload := live(t, "Deployment", "", "", "")
	workload.Template = live(t, "Deployment", "annotations: {hubward.dev/managed: 'false'}", "", "").Object
	NewWithT(t).Expect(whyNotAdoptable(&spokev1.RecommendationRule{}, spokev1.RecommenderResource, workload, nil)).To(ContainSubstring("annotation"))
}
