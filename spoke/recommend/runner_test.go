package recommend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

const (
	resourceAdvice = `recommenders: [{name: Resource}], `
	allDeployments = resourceAdvice + `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]`
)

var (
	shop         = []string{deployment("shop", "api"), deployment("shop", "web")}
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("denied"))
)

func TestARuleSelects(t *testing.T) {
	objects := slices.Concat(shop, []string{
		deployment("bank", "vault"),
		`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: bank, labels: {tier: gold}}}`,
	})
	const selectors = resourceAdvice + `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, `
	for name, tc := range map[string]struct {
		spec      string
		delivered bool
		want      []string
	}{
		"everything, if it was applied by hand":   {allDeployments, false, []string{"api", "vault", "web"}},
		"only accepted namespaces, if delivered":  {allDeployments, true, []string{"api", "web"}},
		"by name":                                 {selectors + `name: web}]`, false, []string{"web"}},
		"by label":                                {selectors + `labelSelector: {matchLabels: {app: api}}}]`, false, []string{"api"}},
		"by the name of a namespace":              {allDeployments + `, namespaceSelector: {matchNames: [shop]}`, false, []string{"api", "web"}},
		"by the labels of a namespace":            {allDeployments + `, namespaceSelector: {labelSelector: {matchLabels: {tier: gold}}}`, false, []string{"vault"}},
		"an object that two selectors match once": {selectors + `name: web}, {apiVersion: apps/v1, kind: Deployment, name: web}]`, false, []string{"web"}},
		"nothing that no recommender fits":        {`recommenders: [{name: Volume}], resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]`, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, tc.spec, objects, func(f *fixture) {
				f.cluster.Settings.Accept.Kinds, f.cluster.Settings.Accept.Namespaces = []string{"*"}, []string{"shop"}
				if tc.delivered {
					f.editRule(func(rule *spokev1.RecommendationRule) {
						rule.Labels = map[string]string{spokev1.DeliveredLabel: "true"}
					})
				}
				f.mustRun()
				f.Expect(slices.Sorted(maps.Keys(f.recommendations()))).To(Equal(tc.want))
				f.Expect(f.rule().Status.Run.Targets).To(BeEquivalentTo(len(tc.want)))
			})
		})
	}
}

func TestARunStoresAdviceAndSumsTheSavings(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.Expect(f.run()).To(BeZero(), "a rule without runInterval runs once")

		rec := f.recommendations()["api"]
		f.Expect(rec.Namespace).To(Equal("shop"))
		f.Expect(rec.OwnerReferences).To(ConsistOf(HaveField("UID", f.rule().UID)))
		f.Expect(rec.Labels).To(And(HaveKeyWithValue("app", "api"), HaveKeyWithValue(spokev1.ActionLabel, "Patch"), Not(HaveKey(advice.PhaseLabel))))
		f.Expect(rec.Status.Advised.Containers[0].Requests.Cpu().String()).To(Equal("110m"))

		status := f.rule().Status
		f.Expect(status.Run).To(And(HaveField("Complete", true), HaveField("Progress", "2/2")))
		f.Expect(status.Savings.Free.Cpu().String()).To(Equal("3560m"))
	})
}

func TestAnOOMKillInTheJournalRaisesTheAdvice(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.kills = fakeKills{"shop": {{Source: oom.Source{Namespace: "shop", Pod: "api-6d4f8b9c5-x2x9z", Container: "app"}, Time: time.Now(), Limit: 1 << 30}}}
		f.mustRun()
		f.Expect(f.recommendations()["api"].Status.Advised.Containers[0].Requests.Memory().Value()).To(BeNumerically(">", 1<<30))
		f.Expect(f.recommendations()["web"].Status.Advised.Containers[0].Requests.Memory().Value()).To(BeNumerically("<", 1<<30))
	})
}

func TestHistoryIsReadInBatches(t *testing.T) {
	var many []string
	for i := range batchSeries/2 + 1 {
		many = append(many, deployment("shop", fmt.Sprint("app", i)))
	}
	withFixture(t, allDeployments, many, func(f *fixture) {
		f.mustRun()
		f.Expect(f.usage.batches).To(ConsistOf(batchSeries/2, 1))
		f.Expect(f.recommendations()).To(HaveLen(len(many)))
	})
}

func TestANewRunStarts(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*fixture)
		run    int64
		next   time.Duration
	}{
		"not before the interval": {func(*fixture) { <-time.After(59 * time.Minute) }, 1, time.Minute},
		"after the interval":      {func(*fixture) { <-time.After(time.Hour) }, 2, time.Hour},
		"after an edit":           {func(f *fixture) { f.editRule(func(rule *spokev1.RecommendationRule) { rule.Generation++ }) }, 2, time.Hour},
		"on request":              {func(f *fixture) { f.requestRun("now") }, 2, time.Hour},
		"once for one request":    {func(f *fixture) { f.requestRun("now"); f.mustRun() }, 2, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, allDeployments+`, runInterval: 1h`, shop, func(f *fixture) {
				f.mustRun()
				tc.change(f)
				f.Expect(f.run()).To(Equal(tc.next))
				f.Expect(f.rule().Status.RunNumber).To(Equal(tc.run))
				f.Expect(f.recommendations()["api"].Status.RunNumber).To(Equal(tc.run))
			})
		})
	}
}

func TestARequestStopsTheRunThatIsUnderWay(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.usage.hang = true
		ended := make(chan error, 1)
		go func() { _, err := f.run(); ended <- err }()
		<-time.After(progressInterval)
		synctest.Wait()
		f.Expect(f.state()).To(Equal("Reconciling Running"))
		f.Expect(f.rule().Status.Run.Progress).To(Equal("0/2"))

		f.requestRun("again")
		f.Expect(<-ended).To(Succeed())
		f.Expect(f.recommendations()).To(BeEmpty())
	})
}

func TestARetryReadsOnlyTheTargetsThatFailed(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.refuse = func(_ string, obj runtime.Object) error {
			if rec, ok := obj.(*spokev1.Recommendation); ok && rec.Spec.TargetRef.Name == "api" {
				return errForbidden
			}
			return nil
		}
		f.Expect(f.run()).Error().To(HaveOccurred())
		f.Expect(f.state()).To(Equal("Stalled WriteFailed"))
		f.Expect(f.rule().Status.Run.Progress).To(Equal("1/2"))

		f.refuse = func(string, runtime.Object) error { return nil }
		f.mustRun()
		f.Expect(f.usage.batches).To(Equal([]int{2, 1}))
		f.Expect(f.rule().Status).To(And(HaveField("RunNumber", int64(1)), HaveField("Run.Progress", "2/2"), HaveField("Savings.Changes", int64(2))))
	})
}

func TestNoAdviceFromASharedStoreOutlastsTheStall(t *testing.T) {
	var deployments []string
	for i := range batchSeries/2 + 1 {
		deployments = append(deployments, deployment("shop", fmt.Sprint("api", i)))
	}
	withFixture(t, allDeployments, deployments, func(f *fixture) {
		f.openHistory = func(context.Context, *provider.Cluster, history.Window) usageReader {
			return sharedInLastBatch{f.usage}
		}
		for range 2 {
			f.Expect(f.run()).Error().To(MatchError(history.ErrShared))
			f.Expect(f.rule().Status).To(And(HaveField("RunNumber", int64(1)), HaveField("Run.Progress", "18/19")))
		}

		f.openHistory = func(context.Context, *provider.Cluster, history.Window) usageReader { return f.usage }
		f.Expect(f.run()).To(Equal(time.Second))
		f.Expect(f.state()).To(Equal("Stalled SharedPrometheus"))
		f.mustRun()
		f.Expect(f.state()).To(Equal("Ready RunComplete"))
		f.Expect(f.recommendations()).To(And(HaveLen(19), HaveEach(HaveField("Status.RunNumber", int64(2)))))
	})
}

// sharedInLastBatch finds another cluster's pod only in a batch of one workload.
type sharedInLastBatch struct{ *fakeUsage }

func (u sharedInLastBatch) Workloads(ctx context.Context, batch []history.Pods, withKills bool) ([]history.Workload, error) {
	if len(batch) == 1 {
		return nil, history.ErrShared
	}
	return u.fakeUsage.Workloads(ctx, batch, withKills)
}

func TestAFailedRunKeepsTheAdviceAndDeletesNothing(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.mustRun()
		f.Expect(f.client.Delete(f.ctx, f.parse(shop[1]))).To(Succeed())
		f.requestRun("again")
		f.usage.err = errors.New("HTTP 503")
		f.Expect(f.run()).Error().To(HaveOccurred())
		f.Expect(f.recommendations()).To(HaveLen(2))
		f.Expect(f.recommendations()["api"].Status).To(And(HaveField("Error", "HTTP 503"), HaveField("Action", spokev1.ActionPatch)))

		f.usage.err = nil
		f.mustRun()
		f.Expect(f.recommendations()).To(And(HaveLen(1), HaveKeyWithValue("api", HaveField("Status.Error", ""))))
	})
}

func TestDeletingARuleDeletesOnlyTheRecommendationsThatItOwns(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.mustRun()
		orphan, copied := f.recommendations()["web"], f.recommendations()["api"]
		orphan.OwnerReferences = nil
		f.Expect(f.client.Update(f.ctx, orphan)).To(Succeed())
		copied.Name, copied.ResourceVersion = "copy", ""
		f.Expect(f.client.Create(f.ctx, copied)).To(Succeed())

		f.Expect(f.client.Delete(f.ctx, f.rule())).To(Succeed())
		f.mustRun()
		var left spokev1.RecommendationList
		f.Expect(f.client.List(f.ctx, &left)).To(Succeed())
		f.Expect(left.Items).To(ConsistOf(HaveField("Name", orphan.Name), HaveField("Name", "copy")))
	})
}

func TestARunLeavesAnotherRulesRecommendationOfTheSameName(t *testing.T) {
	withFixture(t, allDeployments, shop, func(f *fixture) {
		f.mustRun()
		foreign := f.recommendations()["api"]
		foreign.Spec.Rule = "other"
		f.Expect(f.client.Update(f.ctx, foreign)).To(Succeed())
		f.requestRun("again")
		f.Expect(f.run()).Error().To(MatchError(errNotOurs))
		f.Expect(f.recommendations()["api"].ResourceVersion).To(Equal(foreign.ResourceVersion))
	})
}

func TestAnAutomaticRuleMarksItsAdviceAsPending(t *testing.T) {
	withFixture(t, allDeployments+`, adoption: Auto`, shop, func(f *fixture) {
		f.mustRun()
		f.Expect(f.recommendations()["api"]).To(And(
			HaveField("Labels", HaveKeyWithValue(advice.PhaseLabel, "Pending")), HaveField("Status.Adoption.Phase", spokev1.AdoptionPending)))
	})
}

func TestAWorkloadThatWasReplacedIsNotChangedAgain(t *testing.T) {
	withFixture(t, allDeployments+`, adoption: Auto`, shop, func(f *fixture) {
		f.mustRun()
		f.Expect(advice.Report(f.ctx, f.client, client.ObjectKeyFromObject(f.recommendations()["api"]), spokev1.AdoptionStatus{Phase: spokev1.AdoptionWatching})).To(Succeed())
		// A run that has too little history to advise must not forget it.
		for i, length := range []time.Duration{week, time.Hour, week} {
			f.usage.length = length
			f.requestRun(fmt.Sprint(i))
			f.mustRun()
			f.Expect(f.recommendations()["api"]).To(And(HaveField("Labels", Not(HaveKey(advice.PhaseLabel))), HaveField("Status.Adoption.Phase", spokev1.AdoptionReverted)))
		}
	})
}

func TestAnOddObjectDoesNotStopTheRest(t *testing.T) {
	withFixture(t, allDeployments, append([]string{`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: a-blank}}`}, shop...), func(f *fixture) {
		f.mustRun()
		f.Expect(f.state()).To(Equal("Ready RunComplete"))
		f.Expect(f.recommendations()["a-blank"].Status.Evidence).To(HavePrefix("It cannot be sized: a workload needs a pod template"))
		f.Expect(f.rule().Status.Savings.Changes).To(BeEquivalentTo(2))
	})
}

func TestConditions(t *testing.T) {
	refuseList := func(err error) func(*fixture) {
		return func(f *fixture) {
			f.refuse = func(_ string, obj runtime.Object) error {
				if _, ok := obj.(*unstructured.UnstructuredList); ok {
					return err
				}
				return nil
			}
		}
	}
	for name, tc := range map[string]struct {
		spec    string
		arrange func(*fixture)
		want    string
	}{
		"a complete run":     {"", func(*fixture) {}, "Ready RunComplete"},
		"no target":          {`, namespaceSelector: {matchNames: [empty]}`, func(*fixture) {}, "Ready NoTargets"},
		"too little history": {"", func(f *fixture) { f.usage.length = time.Hour }, "Ready NoData"},
		"no Prometheus": {"", func(f *fixture) {
			f.cluster.Settings.Prometheus.Address, f.openHistory = "", openPrometheus
		}, "Stalled PrometheusNotConfigured"},
		"Prometheus fails":          {"", func(f *fixture) { f.usage.err = errors.New("HTTP 503") }, "Stalled PrometheusFailed"},
		"a partial answer":          {"", func(f *fixture) { f.usage.err = history.ErrPartial }, "Stalled PartialAnswer"},
		"a shared Prometheus":       {"", func(f *fixture) { f.usage.err = history.ErrShared }, "Stalled SharedPrometheus"},
		"an unknown kind":           {"", refuseList(&meta.NoKindMatchError{}), "Stalled InvalidSelector"},
		"a forbidden kind":          {"", refuseList(errForbidden), "Stalled ListFailed"},
		"adoption is not allowed":   {`, adoption: Auto`, func(*fixture) {}, "Stalled AdoptionNotAllowed"},
		"adoption is allowed":       {`, adoption: Auto`, func(f *fixture) { f.cluster.Settings.Recommendations.AllowAdoption = true }, "Ready RunComplete"},
		"an adoption is refused":    {"", func(f *fixture) { f.background.setAdoption("rule", errForbidden) }, "Stalled WriteFailed"},
		"another rule's is refused": {"", func(f *fixture) { f.background.setAdoption("other", errForbidden) }, "Ready RunComplete"},
		"the OOM kills are unsaved": {"", func(f *fixture) { f.background.setJournal(f.ctx, errors.New("timeout")) }, "Reconciling WriteFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, allDeployments+tc.spec, shop, func(f *fixture) {
				tc.arrange(f)
				_, _ = f.run() // The conditions show its error.
				f.Expect(f.state()).To(Equal(tc.want))
			})
		})
	}
}
