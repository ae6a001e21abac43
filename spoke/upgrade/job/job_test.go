package job

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source/sourcetest"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

func beRefused(message string) types.GomegaMatcher {
	return And(BeAssignableToTypeOf(refusal{}), MatchError(ContainSubstring(message)))
}

// revision is of a packaged chart, whose repositories have a prefix.
func revision(number int, version string, status common.Status) *releasev1.Release {
	return &releasev1.Release{
		Version: number, Info: &releasev1.Info{Status: status},
		Chart: &chartv2.Chart{Metadata: &chartv2.Metadata{AppVersion: version}, Values: map[string]any{
			"image":     map[string]any{"repository": "example.com/hubward-spoke"},
			"nodeAgent": nested("image.repository", "example.com/hubward-node"),
		}},
	}
}

func upgradedTo(version string, r *releasev1.Release) *releasev1.Release {
	r.Labels = map[string]string{versionLabel: labelFor(version)}
	return r
}

func TestTheImagesChartGetsTheOwnersValuesAndRepositories(t *testing.T) {
	g, base := NewWithT(t), revision(1, "v1.0.0", common.StatusDeployed)
	base.Config = map[string]any{"clusterName": "edge", "image": map[string]any{"repository": "own.example.com/spoke"}}
	packed, err := packChart()
	g.Expect(err).NotTo(HaveOccurred())

	got, err := newTarget(packed, "next", base)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.values).To(Equal(map[string]any{
		"clusterName": "edge", "image": map[string]any{"repository": "own.example.com/spoke"},
		"nodeAgent": nested("image.repository", "example.com/hubward-node"),
	}))
	g.Expect(base.Config).To(HaveLen(2))
	g.Expect(versionOf(&releasev1.Release{Chart: got.chart, Config: got.values})).To(Equal("next"))

	released, err := newTarget(packed, got.chart.Metadata.AppVersion, base)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect("v" + released.chart.Metadata.Version).To(Equal(released.version))
}

func TestAnotherChartIsRefused(t *testing.T) {
	g, base := NewWithT(t), revision(1, "v1.0.0", common.StatusDeployed)
	_, err := newTarget(sourcetest.Chart("web", "1.0.0", sourcetest.Files{}), "v2", base)
	g.Expect(err).To(beRefused("has the chart web"))
	_, err = newTarget([]byte("text"), "v2", base)
	g.Expect(err).To(beRefused("no usable chart"))
}

func TestAPinnedOrUnfinishedReleaseIsRefused(t *testing.T) {
	g, base := NewWithT(t), revision(1, "v1.0.0", common.StatusDeployed)
	g.Expect(checkBase(base, "v2")).To(Succeed())
	for _, image := range images {
		base.Config = nested(image+".tag", "v1@sha256:00")
		g.Expect(checkBase(base, "v2")).To(beRefused("pinned " + image + ".tag to v1"))
		g.Expect(checkBase(base, "v1")).To(Succeed())
	}
	g.Expect(checkBase(revision(2, "v1.0.0", common.StatusFailed), "v2")).To(beRefused("is failed"))
}

func TestOnlyAPlainHelmReleaseIsUpgraded(t *testing.T) {
	g, byHelm := NewWithT(t), map[string]string{releaseNameAnnotation: "mine"}
	g.Expect(releaseName(&metav1.ObjectMeta{Annotations: byHelm})).To(Equal("mine"))
	for message, deployment := range map[string]*metav1.ObjectMeta{
		"not a Helm release": {},
		"Flux manages":       {Annotations: byHelm, Labels: map[string]string{"helm.toolkit.fluxcd.io/name": "spoke"}},
		"Argo CD manages":    {Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "spoke"}},
	} {
		_, err := releaseName(deployment)
		g.Expect(err).To(beRefused(message))
	}
}

func TestAClusterGoesBackOnlyToUndoAnUpgrade(t *testing.T) {
	g := NewWithT(t)
	to := func(version string, history ...*releasev1.Release) error {
		return checkDirection(history, &target{version: version, chart: revision(0, version, "").Chart})
	}
	first, second := revision(1, "v1.1.0", common.StatusSuperseded), upgradedTo("v1.2.0", revision(2, "v1.2.0", common.StatusDeployed))
	g.Expect(to("v1.10.0", first, second)).To(Succeed())
	g.Expect(to("v1.1.0", first, second)).To(Succeed())
	g.Expect(to("v1.0.0", first, second)).To(beRefused("older"))

	// The owner's revision inherits the label.
	owners := upgradedTo("v1.2.0", revision(3, "v1.3.0", common.StatusDeployed))
	g.Expect(to("v1.1.0", first, second, owners)).To(beRefused("older"))

	owners.Info.Status = common.StatusSuperseded
	latest := upgradedTo("v1.4.0", revision(4, "v1.4.0", common.StatusDeployed))
	g.Expect(to("v1.3.0", first, second, owners, latest)).To(Succeed())
	g.Expect(to("v1.1.0", first, second, owners, latest)).To(beRefused("older"))
}

func TestABuildThatTheOwnerHasReplacedCountsAsOlder(t *testing.T) {
	build := func(number int, tag string, status common.Status) *releasev1.Release {
		r := revision(number, "v1.0.0-dev", status)
		r.Config = nested("image.tag", tag)
		return r
	}
	g, history := NewWithT(t), []*releasev1.Release{build(1, "monday", common.StatusSuperseded), build(2, "tuesday", common.StatusDeployed)}
	g.Expect(checkDirection(history, &target{version: "monday", chart: history[0].Chart})).To(beRefused("older"))
	g.Expect(checkDirection(history, &target{version: "friday", chart: history[0].Chart})).To(Succeed())
}

func TestWhatTheOwnerEditedInTheChartsOwnValuesIsKept(t *testing.T) {
	g, base := NewWithT(t), revision(1, "v1.0.0", common.StatusDeployed)
	base.Chart.Values = map[string]any{"replicas": 1.0, "resync": "1m", "accept": map[string]any{"kinds": []any{"Tuning"}, "namespaces": []any{"*"}}}
	base.Config = map[string]any{"resync": "2m"}
	packed, err := packChart()
	g.Expect(err).NotTo(HaveOccurred())
	got, err := newTarget(packed, "next", base)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.values).To(And(
		HaveKeyWithValue("accept", map[string]any{"kinds": []any{"Tuning"}}), HaveKeyWithValue("resync", "2m"), Not(HaveKey("replicas")),
	))
}

func TestACRDMayDropOrAddFieldsButNotBoth(t *testing.T) {
	with := func(fields ...string) (crd apiextensionsv1.CustomResourceDefinition) {
		spec := apiextensionsv1.JSONSchemaProps{Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
		for _, field := range fields {
			spec.Properties[field] = apiextensionsv1.JSONSchemaProps{}
		}
		crd.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": spec}},
		}}}
		return crd
	}
	g := NewWithT(t)
	g.Expect(checkFields(with("a"), with("a", "x"))).To(Succeed())
	g.Expect(checkFields(with("a", "x"), with("a"))).To(Succeed())
	g.Expect(checkFields(with("a", "x"), with("a", "y"))).To(MatchError(ContainSubstring("would not get .spec.y")))
}

func TestAVersionNeedsOneWorkingAgentIfItHasAny(t *testing.T) {
	agent := func(tag string, status corev1.ContainerStatus) client.Object {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: names.Agent, Name: rand.String(8)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: "hubward-node:" + tag}}},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}},
		}
	}
	problem := func(agents ...client.Object) (string, error) {
		seen, err := (&job{Env: hook.Env{Client: fake.NewClientBuilder().WithObjects(agents...).Build()}}).observeAgents(t.Context(), "v2")
		return seen.problem, err
	}
	g, works := NewWithT(t), corev1.ContainerStatus{Ready: true}
	unpulled := corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}
	g.Expect(problem()).To(BeEmpty())
	g.Expect(problem(agent("v1", works), agent("v2", unpulled))).To(ContainSubstring("ImagePullBackOff"))
	g.Expect(problem(agent("v2", works), agent("v2", unpulled))).To(BeEmpty())
}

func TestAJobThatKeepsDyingInsideHelmRollsBackAtItsDeadline(t *testing.T) {
	g, a := NewWithT(t), &attempt.Attempt{Phase: attempt.Upgrading, Base: 1, Deadline: metav1.NewTime(time.Now().Add(-time.Second))}
	locked := &release{history: []*releasev1.Release{revision(1, "v1", common.StatusDeployed), revision(2, "v2", common.StatusPendingUpgrade)}}
	g.Expect(new(job).upgrade(t.Context(), a, locked, nil)).To(Succeed())
	g.Expect(a.Phase).To(Equal(attempt.RollingBack))
}

func TestTheJobLeavesARevisionOfTheOwnersAlone(t *testing.T) {
	g, base := NewWithT(t), revision(4, "v1", common.StatusSuperseded)
	isOurs := func(later ...*releasev1.Release) bool {
		return (&release{history: append([]*releasev1.Release{base}, later...)}).isOurs(attempt.Attempt{Base: 4, Version: "v2"})
	}
	ours, back := upgradedTo("v2", revision(5, "v2", common.StatusPendingUpgrade)), revision(6, "v1", common.StatusPendingRollback)
	back.Info.RollbackRevision = 4
	g.Expect(isOurs()).To(BeTrue())
	g.Expect(isOurs(ours, back)).To(BeTrue())
	g.Expect(isOurs(revision(5, "v2", common.StatusDeployed))).To(BeFalse())
	g.Expect(isOurs(ours, upgradedTo("v2", revision(6, "v2", common.StatusDeployed)))).To(BeFalse())
}
