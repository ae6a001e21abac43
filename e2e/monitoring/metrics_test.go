package monitoring_test

import (
	"context"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// sum returns a function that adds up a metric over the hub's replicas.
func sum(name string, labels ...string) func(context.Context) (float64, error) {
	return func(ctx context.Context) (float64, error) {
		metrics, err := cluster.Hub().Metrics(ctx)
		if err != nil {
			return 0, err
		}
		return metrics.Sum(name, labels...)
	}
}

var histogramPart = regexp.MustCompile(`_(bucket|sum|count)$`)

// served returns Hubward's own metrics, of both programs, as the manual spells them.
func served(ctx context.Context) ([]string, error) {
	hub, err := cluster.Hub().Metrics(ctx)
	if err != nil {
		return nil, err
	}
	spoke, err := cluster.Spoke().Metrics(ctx)
	var found []string
	for _, sample := range append(hub, spoke...) {
		var labels []string
		for label := range sample.Metric {
			if label != model.MetricNameLabel && label != model.BucketLabel {
				labels = append(labels, string(label))
			}
		}
		slices.Sort(labels)
		if name := histogramPart.ReplaceAllString(string(sample.Metric[model.MetricNameLabel]), ""); strings.HasPrefix(name, "hubward_") {
			found = append(found, strings.TrimSuffix(name+"{"+strings.Join(labels, ",")+"}", "{}"))
		}
	}
	return distinct(found), err
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

var _ = Describe("The metrics", func() {
	It("are those that the manual lists, with its labels, and the alerts use no others", func(ctx SpecContext) {
		policy := create(ctx, tuning("listed", "kernel.msgmax", &hubv1.Rollout{}))
		Eventually(ctx, reason(policy, "Ready")).Should(Equal("ClustersReady"))
		By("ending a stream, and then having the spoke write")
		Expect(cluster.Spoke().Restart(ctx)).To(Succeed())
		edit(ctx, policy, func() { policy.Spec.Template.Sysctls["kernel.msgmax"] = "100002" })

		var listed, names []string
		for _, row := range regexp.MustCompile("(?m)^\\| `((hubward_[a-z_]+)[^`]*)`").FindAllStringSubmatch(source("docs/reference/metrics.md"), -1) {
			listed, names = append(listed, row[1]), append(names, row[2])
		}
		Eventually(ctx, served).Should(ConsistOf(listed))
		Expect(listed).NotTo(ContainElement(MatchRegexp(`\bpolicy\b.*\bspoke\b|\bcluster\b.*\bpolicy\b`)))

		for _, file := range []string{"charts/hub/alerts.yaml", "charts/spoke/alerts.yaml", "docs/reference/metrics.md", "docs/operating/security.md"} {
			for _, name := range regexp.MustCompile(`hubward_[a-z_]+`).FindAllString(source(file), -1) {
				Expect(names).To(ContainElement(histogramPart.ReplaceAllString(name, "")), file)
			}
		}
	})

	It("follow a policy through a rollback, from the leader alone, and forget it", func(ctx SpecContext) {
		policy := create(ctx, tuning("counted", "vm.max_map_count", &hubv1.Rollout{}))
		Eventually(ctx, sum("hubward_policy_status", "kind", "TuningPolicy", "policy", "counted", "state", "ready")).Should(Equal(1.0))
		Expect(sum("hubward_policy_clusters", "policy", "counted", "state", "ready")(ctx)).To(Equal(1.0))
		failures := sum("hubward_rollouts_total", "kind", "TuningPolicy", "outcome", "RolledBack")
		before, err := failures(ctx)
		Expect(err).NotTo(HaveOccurred())

		edit(ctx, policy, func() { policy.Spec.Template.Sysctls["kernel.no_such_key"] = "1" })
		Eventually(ctx, sum("hubward_rollout_phase", "policy", "counted", "phase", "RolledBack", "stage", "rest")).Should(Equal(1.0))
		Expect(sum("hubward_policy_status", "policy", "counted", "state", "stalled", "reason", "RolledBack")(ctx)).To(Equal(1.0))
		Expect(sum("hubward_policies", "kind", "TuningPolicy", "state", "stalled")(ctx)).To(BeNumerically(">=", 1))
		Eventually(ctx, failures).Should(Equal(before + 1))

		Expect(cluster.Client.Delete(ctx, policy)).To(Succeed())
		Eventually(ctx, cluster.Hub().Metrics).ShouldNot(ContainElement(HaveField("Metric", ContainElement(BeEquivalentTo("counted")))))
	})

	It("count orphans", func(ctx SpecContext) {
		policy := tuning("orphan", "kernel.msgmnb", nil)
		policy.Spec.DeletionPolicy = hubv1.DeletionOrphan
		Eventually(ctx, reason(create(ctx, policy), "Ready")).Should(Equal("ClustersReady"))
		Expect(cluster.Client.Delete(ctx, policy)).To(Succeed())
		Eventually(ctx, sum("hubward_orphaned_objects")).Should(Equal(1.0))
	})

	It("say of each Spoke whether it is connected, and why not", func(ctx SpecContext) {
		create(ctx, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "planned"}})
		Eventually(ctx, sum("hubward_spoke_connected", "spoke", cluster.Name, "reason", "Streaming")).Should(Equal(1.0))
		Eventually(ctx, cluster.Hub().Metrics).Should(ContainElement(HaveValue(Equal(model.Sample{
			Metric: model.Metric{model.MetricNameLabel: "hubward_spoke_connected", "spoke": "planned", "reason": "NotEnrolled"},
		}))))
	})
})
