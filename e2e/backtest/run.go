package backtest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/usage"
)

const namespace = "trace"

// Load makes each machine a Deployment whose first week has just ended, and
// installs a spoke that reads that history.
func Load(ctx context.Context, l *lab.Lab, cluster *lab.Cluster, machines []Machine) error {
	if err := cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return err
	}
	// As real scrapes do, the samples fall between the steps of a query. Prometheus
	// 2 would count one that is right on a step twice, and for some machines only.
	const step = 5 * time.Minute
	start := time.Now().Truncate(step).Add(step/2 - usage.Week)
	var history []usage.Series
	for i, m := range machines {
		name := "vm-" + strconv.Itoa(i)
		deployment := usage.Deployment(namespace, name, 1, fmt.Sprintf("%.0fm", m.Provisioned.Cores*1000), fmt.Sprintf("%.0f", m.Provisioned.Bytes))
		if err := cluster.Client.Create(ctx, deployment); err != nil {
			return err
		}
		// A series cannot have two samples at one time, and a trace may.
		samples := slices.CompactFunc(slices.Clone(m.First), func(a, b usage.Sample) bool { return a.Time.Equal(b.Time) })
		for j := range samples {
			samples[j].Time = time.Unix(start.Unix()+samples[j].Time.Unix(), 0)
		}
		history = append(history, usage.Container(usage.Labels(namespace, usage.Pod(name, 0)), slices.Values(samples))...)
	}
	address, err := l.StartPrometheus(ctx, "trace-prometheus", history)
	if err != nil {
		return err
	}
	return cluster.InstallSpoke(ctx, lab.Values{"prometheus.address": "http://" + address})
}

// Run applies a rule with one of the presets, and scores the requests in the
// Recommendations that the spoke writes. A machine without advice stays as
// provisioned.
func Run(ctx context.Context, cluster *lab.Cluster, machines []Machine, preset string) (Score, error) {
	rule := "trace-" + preset
	if err := cluster.Apply(ctx, fmt.Sprintf(`
apiVersion: spoke.hubward.dev/v1alpha1
kind: RecommendationRule
metadata: {name: %s}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  namespaceSelector: {matchNames: [%s]}
  recommenders: [{name: Resource, config: {preset: %s}}]`, rule, namespace, preset)); err != nil {
		return Score{}, err
	}
	if _, err := cluster.Kubectl(ctx, "wait", "--for=condition=Ready", "--timeout=10m", "recommendationrule/"+rule); err != nil {
		status, _ := cluster.Kubectl(ctx, "get", "recommendationrule/"+rule)
		return Score{}, fmt.Errorf("%w\n%s", err, status)
	}
	var recs spokev1.RecommendationList
	if err := cluster.Client.List(ctx, &recs, client.MatchingLabels{spokev1.RuleLabel: rule}); err != nil {
		return Score{}, err
	}
	if len(recs.Items) != len(machines) {
		return Score{}, fmt.Errorf("there are %d Recommendations for %d machines", len(recs.Items), len(machines))
	}
	sizes := make([]Size, len(machines))
	for _, rec := range recs.Items {
		i, err := strconv.Atoi(strings.TrimPrefix(rec.Spec.TargetRef.Name, "vm-"))
		if err != nil {
			return Score{}, err
		}
		sizes[i] = machines[i].Provisioned
		if len(rec.Status.Advised.Containers) == 0 {
			fmt.Fprintf(os.Stderr, "The machine %q is scored as provisioned. %s\n", machines[i].Name, rec.Status.Evidence)
		}
		for _, c := range rec.Status.Advised.Containers {
			sizes[i] = Size{float64(c.Requests.Cpu().MilliValue()) / 1000, float64(c.Requests.Memory().Value())}
		}
	}
	return ScoreOf(machines, sizes), nil
}
