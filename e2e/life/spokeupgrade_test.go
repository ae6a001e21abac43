package life_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

// upgradeTime bounds a wait that covers several of Helm's operations.
const upgradeTime = 3 * time.Minute

// addImage simulates a version of the spoke's image, in which shell scripts replace some programs.
func addImage(tag string, scripts map[string]string) {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	for _, program := range []string{"hubward-spoke", "hubward-engine", "hubward-node"} {
		if script, replaced := scripts[program]; replaced {
			Expect(os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script+"\n"), 0o700)).To(Succeed())
		} else {
			Expect(os.Symlink(theLab.Binary(program), filepath.Join(dir, program))).To(Succeed())
		}
	}
	theLab.AddVersion(tag, dir)
}

// exporting returns a script that hands over another chart than the one in hubward-engine.
func exporting(release lab.Release) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	chart, err := loader.Load(release.Chart)
	Expect(err).NotTo(HaveOccurred())
	file, err := chartutil.Save(chart, dir)
	Expect(err).NotTo(HaveOccurred())
	packed, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	patch := filepath.Join(dir, "patch.json")
	Expect(os.WriteFile(patch, fmt.Appendf(nil, `{"binaryData":{"chart.tgz":%q}}`, base64.StdEncoding.EncodeToString(packed)), 0o600)).To(Succeed())
	return fmt.Sprintf("exec '%s' --namespace %s patch configmap %s --type merge --patch-file '%s'", theLab.ControlPlaneBinary("kubectl"), lab.SpokeNamespace, attempt.Name, patch)
}

func historyOf(cluster *lab.Cluster) []*releasev1.Release {
	GinkgoHelper()
	history, err := cluster.History(lab.SpokeRelease)
	Expect(err).NotTo(HaveOccurred())
	return history
}

func revisionOf(cluster *lab.Cluster) *releasev1.Release {
	GinkgoHelper()
	history := historyOf(cluster)
	return history[len(history)-1]
}

func imageOf(ctx context.Context, cluster *lab.Cluster) string {
	GinkgoHelper()
	return Get(ctx, cluster, &appsv1.Deployment{ObjectMeta: In(lab.SpokeNamespace, "hubward-spoke")}).Spec.Template.Spec.Containers[0].Image
}

func attemptOf(cluster *lab.Cluster) func(context.Context) (attempt.Attempt, error) {
	return func(ctx context.Context) (attempt.Attempt, error) {
		record, err := attempt.Load(ctx, cluster.Client, lab.SpokeNamespace)
		if err != nil {
			return attempt.Attempt{}, err
		}
		return record.Attempt, nil
	}
}

func cause(reason, message string) types.GomegaMatcher {
	return And(HaveField("Reason", reason), HaveField("Message", MatchRegexp(message)))
}

// Helm, the API servers and both programs are real. Images are simulated: each tag runs the same build, or a script.
var _ = Describe("A SpokeUpgradePolicy", Ordered, func() {
	const repository = "registry.example.com/hubward-spoke"
	var (
		canary, other *lab.Cluster
		policy        = &hubv1.SpokeUpgradePolicy{ObjectMeta: Named("spokes")}
		delivered     = &spokev1.SpokeUpgrade{ObjectMeta: Named("spokes")}
		agents        = &appsv1.DaemonSet{ObjectMeta: In(lab.AgentNamespace, "hubward-node")}
	)
	ask := func(ctx context.Context, version string) {
		GinkgoHelper()
		Edit(ctx, hub, policy, func(p *hubv1.SpokeUpgradePolicy) { p.Spec.Template.Version = version })
	}
	rolledBackFor := func(reason, message string) types.GomegaMatcher {
		return And(beUnready(reasons.RolledBack), Have("Status.Rollout.Failure", And(Not(BeNil()), HaveField("Cluster", canary.Name), cause(reason, message))))
	}

	BeforeAll(func(ctx SpecContext) {
		clusters, err := theLab.StartClusters(ctx, "canary", "other")
		Expect(err).NotTo(HaveOccurred())
		canary, other = clusters[0], clusters[1]
		DeferCleanup(func(ctx SpecContext) {
			for _, cluster := range clusters {
				cluster.Destroy()
				Remove(ctx, hub, spokeOf(cluster))
			}
			Remove(ctx, hub, policy)
		})
		var joining errgroup.Group
		joining.Go(func() error {
			values := lab.Values{"upgrades.enabled": true, "image.repository": repository, "resync": "7m", "accept.namespaces": []string{"shop"}}
			return canary.Join(ctx, hub, map[string]string{"upgraded": "first"}, values)
		})
		joining.Go(func() error { return other.Join(ctx, hub, map[string]string{"upgraded": "later"}, nil) })
		Expect(joining.Wait()).To(Succeed())

		// A cluster runs agents only while it has something for its nodes.
		Expect(canary.AddNodes(ctx, lab.Node{Name: node})).To(Succeed())
		config := configNamed("upgraded")
		Expect(canary.Client.Create(ctx, config)).To(Succeed())
		Eventually(ctx, Fetch(canary, config)).Should(beReady())
	})

	It("changes nothing without the owner's consent, although the cluster accepts every kind", func(ctx SpecContext) {
		unasked := &hubv1.SpokeUpgradePolicy{ObjectMeta: Named("unasked")}
		unasked.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"upgraded": "later"}}
		unasked.Spec.Template.Version = "v2"
		Create(ctx, hub, unasked)
		Eventually(ctx, Fetch(hub, unasked)).Should(Have("Status.Problems", ContainElement(cause(reasons.NotAccepted, "set upgrades.enabled"))))
		Expect(historyOf(other)).To(HaveLen(1))
		Expect(Fetch(other, &corev1.ServiceAccount{ObjectMeta: In(lab.SpokeNamespace, attempt.Name)})(ctx)).To(BeNil())

		Remove(ctx, hub, unasked)
		Eventually(ctx, Fetch(other, &spokev1.SpokeUpgrade{ObjectMeta: Named(unasked.Name)})).Should(BeNil())
	})

	It("upgrades in stages, and each cluster keeps its values", func(ctx SpecContext) {
		before := revisionOf(canary)
		policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "upgraded", Operator: metav1.LabelSelectorOpExists}}}
		policy.Spec.Template = spokev1.SpokeUpgradeSpec{Version: "v2", Settle: &metav1.Duration{Duration: time.Second}}
		policy.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{
			{Name: "canary", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"upgraded": "first"}}},
			{Name: "others", RequireApproval: true},
		}}
		Expect(hub.Client.Create(ctx, policy.DeepCopy())).To(Succeed())
		Expect(other.InstallSpoke(ctx, lab.Values{"upgrades.enabled": true})).To(Succeed())

		Eventually(ctx, Fetch(hub, policy)).WithTimeout(upgradeTime).Should(beUnready(reasons.AwaitingApproval))
		leader, err := canary.Spoke().Pod()
		Expect(err).NotTo(HaveOccurred())
		Expect(Get(ctx, canary, &corev1.Pod{ObjectMeta: In(lab.SpokeNamespace, leader.Name)}).Spec.Containers).
			To(ConsistOf(And(HaveField("Image", repository+":v2"), HaveField("Args", ContainElement("--resync=7m")))))
		Expect(Get(ctx, canary, spokeSettings).Data["config.yaml"]).To(And(ContainSubstring("- shop"), ContainSubstring("hubward-node:v2")))
		Expect(Get(ctx, canary, agents).Spec.Template.Spec.Containers).To(ConsistOf(HaveField("Image", "hubward-node:v2")))
		Expect(revisionOf(canary)).To(And(HaveField("Version", before.Version+1), HaveField("Info.Status", common.StatusDeployed), HaveField("Config", before.Config)))
		Expect(imageOf(ctx, other)).NotTo(HaveSuffix(":v2"))

		Expect(hub.Hubward(ctx, "rollout", "approve", "spokeupgradepolicy/spokes")).Error().NotTo(HaveOccurred())
		Eventually(ctx, Fetch(hub, policy)).WithTimeout(upgradeTime).Should(beReady())
		Expect(imageOf(ctx, other)).To(Equal("hubward-spoke:v2"))
	})

	It("stops at an image that does not run, before it changes anything", func(ctx SpecContext) {
		before := revisionOf(canary)
		addImage("broken", map[string]string{"hubward-engine": "exit 1"})
		ask(ctx, "broken")
		Eventually(ctx, Fetch(hub, policy)).WithTimeout(upgradeTime).Should(rolledBackFor(reasons.UpgradeFailed, "broken does not run, so nothing was changed.* keeps crashing"))
		Expect(revisionOf(canary).Version).To(Equal(before.Version))
	})

	It("refuses a chart that the API server would take only in part", func(ctx SpecContext) {
		before, next := revisionOf(canary), WithNewField(theLab, lab.SpokeRelease, "tunings")
		file := filepath.Join(next.Chart, "templates", "deployment.yaml")
		template, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(file, bytes.Replace(template, []byte("{{ .Values.replicas }}"), []byte("-1"), 1), 0o600)).To(Succeed())
		addImage("invalid", map[string]string{"hubward-engine": exporting(next)})
		ask(ctx, "invalid")
		Eventually(ctx, Fetch(hub, policy)).WithTimeout(upgradeTime).Should(rolledBackFor(reasons.UpgradeRefused, "spec.replicas: Invalid value"))
		Expect(revisionOf(canary).Version).To(Equal(before.Version))
		Expect(canary.Kubectl(ctx, "get", "crd", "tunings.spoke.hubward.dev", "--output=json")).NotTo(ContainSubstring("novelty"))
	})

	It("has the cluster take back a spoke that crashes, although the Job's pod dies and a CRD has gained a field", func(ctx SpecContext) {
		before, untouched, agentsBefore := revisionOf(canary), revisionOf(other), Get(ctx, canary, agents)
		next := WithNewField(theLab, lab.SpokeRelease, "registryconfigs")
		extra := &corev1.ConfigMap{ObjectMeta: In(lab.SpokeNamespace, "extra")}
		Expect(os.WriteFile(filepath.Join(next.Chart, "templates", "extra.yaml"), []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}"), 0o600)).To(Succeed())
		addImage("crashing", map[string]string{"hubward-engine": exporting(next), "hubward-spoke": "exit 1"})
		ask(ctx, "crashing")

		// The revision is stored before any object is applied, so this mostly finds the release locked.
		revision := &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, fmt.Sprintf("sh.helm.release.v1.hubward-spoke.v%d", before.Version+1))}
		Eventually(ctx, Fetch(canary, revision)).WithTimeout(upgradeTime).WithPolling(20 * time.Millisecond).ShouldNot(BeNil())
		Expect(canary.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(lab.SpokeNamespace), client.MatchingLabels{"app.kubernetes.io/name": attempt.Name})).To(Succeed())
		AddReportEntry("The release when its Job was killed", Get(ctx, canary, revision).Labels["status"])

		Eventually(ctx, Fetch(hub, policy)).WithTimeout(upgradeTime).Should(rolledBackFor(reasons.UpgradeFailed, "the cluster is on v2, since the upgrade to crashing failed.* keeps crashing"))
		Expect(imageOf(ctx, canary)).To(Equal(repository + ":v2"))
		Expect(historyOf(canary)[before.Version:]).To(HaveExactElements(
			And(HaveField("Info.Status", common.StatusFailed), HaveField("Info.Description", ContainSubstring("keeps crashing"))),
			And(HaveField("Info.Status", common.StatusDeployed), HaveField("Manifest", before.Manifest)),
		))
		Expect(Fetch(canary, extra)(ctx)).To(BeNil())
		Expect(Get(ctx, canary, agents).Generation).To(Equal(agentsBefore.Generation), "the agents were replaced for a spoke that never ran")
		Expect(canary.Kubectl(ctx, "get", "crd", "registryconfigs.spoke.hubward.dev", "--output=json")).To(ContainSubstring("novelty"))
		Expect(revisionOf(other).Version).To(Equal(untouched.Version))
	})

	It("leaves alone the version that the owner installs afterwards", func(ctx SpecContext) {
		ask(ctx, "v2")
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(other.InstallSpoke(ctx, nil)).To(Succeed())
		installed := revisionOf(other)
		Eventually(ctx, Fetch(other, delivered)).Should(Have("Status.Conditions", ContainElement(cause(reasons.VersionChanged, "had v2"))))
		Expect(imageOf(ctx, other)).NotTo(HaveSuffix(":v2"))
		Expect(revisionOf(other).Version).To(Equal(installed.Version))
	})

	It("changes nothing when it is deleted", func(ctx SpecContext) {
		before := revisionOf(canary)
		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(canary, delivered)).Should(BeNil())
		Expect(attemptOf(canary)(ctx)).To(HaveField("Running()", false))
		Expect(revisionOf(canary).Version).To(Equal(before.Version))
		Expect(imageOf(ctx, canary)).To(Equal(repository + ":v2"))
	})

	It("goes back while the hub is down, and tries again once that has returned", func(ctx SpecContext) {
		gate := filepath.Join(GinkgoT().TempDir(), "pulled")
		addImage("v3", map[string]string{"hubward-engine": fmt.Sprintf(`until [ -e '%s' ]; do sleep 0.1; done; exec '%s' "$@"`, gate, theLab.Binary("hubward-engine"))})
		byHand := &spokev1.SpokeUpgrade{ObjectMeta: Named("by-hand"), Spec: spokev1.SpokeUpgradeSpec{
			Version: "v3", Timeout: &metav1.Duration{Duration: 2 * time.Second}, Settle: &metav1.Duration{},
		}}
		Expect(canary.Client.Create(ctx, byHand)).To(Succeed())
		Eventually(ctx, attemptOf(canary)).Should(And(HaveField("Version", "v3"), HaveField("Phase", attempt.Preparing)))

		hub.Hub().Stop()
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.Hub().Start(ctx)).To(Succeed())
			awaitStream(ctx)
		})
		Expect(os.WriteFile(gate, nil, 0o600)).To(Succeed())
		Eventually(ctx, Fetch(canary, byHand)).WithTimeout(upgradeTime).Should(Have("Status.Conditions", ContainElement(cause(reasons.Upgrading, "will be tried again"))))
		Expect(imageOf(ctx, canary)).To(Equal(repository + ":v2"))

		Expect(os.Remove(gate)).To(Succeed())
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, attemptOf(canary)).Should(And(HaveField("Version", "v3"), HaveField("Try", 2)))
	})
})
