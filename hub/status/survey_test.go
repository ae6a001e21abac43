package status

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// expectSurveyToEqualAFullPass reports whether the survey went on from the last one.
func expectSurveyToEqualAFullPass(g *WithT, r *policyReconciler, key kinds.Key) (incremental bool) {
	policy := r.catalog.Policy(key)
	if policy == nil || policy.Plan == nil {
		return false
	}
	state := r.stateOf(key)
	before, got, want := state.surveyed.tally, r.survey(policy, state), r.surveyAll(policy)
	if got.tally == nil {
		return false
	}
	step := func(s survey) *rollout.Plan {
		plan, _ := policy.Plan.Step(rollout.Inputs{Clusters: s.forRollout(policy), Now: time.Now()})
		return plan
	}
	next := policy.WithPlan(step(want))
	status := got.aggregate(next, rollout.Clearance{}).GetPolicyStatus()
	g.Expect(step(got)).To(Equal(next.Plan))
	g.Expect(status).To(Equal(want.aggregate(next, rollout.Clearance{}).GetPolicyStatus()))
	g.Expect(got.references).To(Equal(want.references))
	g.Expect(got.nextChange).To(Equal(want.nextChange))

	// Both of those come from a Tally, so the sums are also made without one.
	var ready, readyNodes, readyReplicas int32
	for _, c := range want.clusters {
		e := health.Evaluator(next)(c)
		if e.State == health.Ready {
			ready++
		}
		if e.Current {
			readyReplicas += c.Entry.GetReplicas().GetReady()
			for _, count := range c.Entry.GetNodes() {
				readyNodes += count.GetReady()
			}
		}
	}
	for _, count := range status.Nodes {
		readyNodes -= count.Ready
	}
	if status.Replicas != nil {
		readyReplicas -= status.Replicas.Ready
	}
	g.Expect([]int32{ready, readyNodes, readyReplicas}).To(Equal([]int32{status.Clusters.Ready, 0, 0}))
	return got.tally == before
}

// noise changes, at random, all that a cluster's state for a policy depends on.
type noise struct {
	*simulation
	*rand.Rand
}

var sizesKey = kinds.Key{Kind: "RecommendationRule", Name: "sizes"}

func TestCountingByDifferencesEqualsAFullPass(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, func(s *simulation) {
				c, incremental := noise{s, rand.New(rand.NewPCG(seed, 1))}, map[kinds.Key]int{}
				if seed%2 == 0 {
					c.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Rollout = nil })
				}
				sizes := &hubv1.RecommendationPolicy{ObjectMeta: metav1.ObjectMeta{Name: sizesKey.Name, Generation: 1}}
				sizes.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
				c.create(sizes)
				c.openHourly(firstStore, firstStore+1)
				for range 400 {
					for range 1 + c.IntN(3) {
						c.change()
					}
					for _, key := range []kinds.Key{mirrorKey, sizesKey} {
						if expectSurveyToEqualAFullPass(c.WithT, c.leader, key) {
							incremental[key]++
						}
					}
					for _, key := range []kinds.Key{everySpoke, mirrorKey, sizesKey}[:c.IntN(4)] {
						_, err := c.leader.Reconcile(logr.NewContext(c.t.Context(), logr.Discard()), key)
						c.Expect(err).NotTo(HaveOccurred())
					}
				}
				c.Expect(incremental).To(And(HaveLen(2), HaveEach(BeNumerically(">", 100))), "many surveys should go on from the last")
			})
		})
	}
}

func (c noise) change() {
	i := c.IntN(len(c.sites))
	editSpoke := func(change func(*hubv1.Spoke)) {
		edit(c.simulation, &hubv1.Spoke{ObjectMeta: named(c.sites[i].name)}, change)
	}
	switch n := c.IntN(100); {
	case n < 60:
		c.reportAnything(c.sites[i].name)
	case n < 63:
		c.leader.reports.Set(&hubv1.SpokeReport{ObjectMeta: named(c.sites[i].name)}, true)
	case n < 78:
		editSpoke(func(spoke *hubv1.Spoke) {
			status := []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionTrue, metav1.ConditionFalse}[c.IntN(3)]
			spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: status, Reason: "Because", Message: strconv.Itoa(n)}}
			if n < 65 {
				spoke.Status.Conditions = append(spoke.Status.Conditions, metav1.Condition{Type: hubv1.ReportSavedCondition, Reason: "Refused"})
			}
		})
	case n < 80:
		c.label("region", []string{"eu", "us"}[c.IntN(2)], i)
	case n < 81:
		c.label("member", []string{"yes", "no"}[c.IntN(2)], i)
	case n < 82:
		editSpoke(func(spoke *hubv1.Spoke) {
			spoke.Annotations[hubv1.JoinedAtAnnotation] = time.Now().Format(time.RFC3339)
		})
	case n < 84:
		edit(c.simulation, &corev1.Secret{ObjectMeta: named("login")}, func(secret *corev1.Secret) {
			secret.Labels[hubv1.ShareLabel] = strconv.FormatBool(c.IntN(4) > 0)
		})
	case n < 85:
		c.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Suspend = c.IntN(3) == 0 })
	case n < 86 && c.catalog.Policy(mirrorKey).Object.GetPolicySpec().Rollout == nil:
		c.setPassword(fmt.Sprint("p", c.IntN(3)))
	default:
		time.Sleep(time.Duration(c.IntN(300)) * time.Second)
	}
}

func (c noise) reportAnything(cluster string) {
	var statuses []*linkv1.ObjectStatus
	for _, key := range []kinds.Key{mirrorKey, sizesKey} {
		policy := c.catalog.Policy(key)
		hash, _ := policy.Check(policy.Plan.Head, c.catalog.Spoke(cluster), rollout.Observed{Exists: true})
		status := &linkv1.ObjectStatus{Key: wire.Key(key), Hash: hash + uint64(c.IntN(6)/5)<<8, State: linkv1.State_STATE_READY}
		if c.IntN(2) == 0 {
			status.State = []linkv1.State{linkv1.State_STATE_PROGRESSING, linkv1.State_STATE_FAILED, linkv1.State_STATE_PAUSED}[c.IntN(3)]
		}
		for i := range c.IntN(4) {
			status.Nodes = append(status.Nodes, &linkv1.NodeCount{Runtime: fmt.Sprint(i, "-", c.IntN(5)), Ready: c.Int32N(3), Failed: c.Int32N(2)})
			status.Causes = append(status.Causes, wire.Cause("node", "Because", strconv.Itoa(c.IntN(9))))
		}
		if c.IntN(4) == 0 {
			free := &linkv1.SavedAmounts{Millicores: c.Int64N(5000)}
			status.Replicas = &linkv1.ReplicaCount{Desired: 3, Ready: c.Int32N(4)}
			status.Savings = &linkv1.Savings{Free: free, Targets: 1, Largest: []*linkv1.Saving{{Name: "api", Free: free}}}
		}
		if c.IntN(6) > 0 {
			statuses = append(statuses, status)
		}
	}
	obj := &hubv1.SpokeReport{ObjectMeta: named(cluster)}
	c.Expect(report.Fill(obj, statuses)).To(Succeed())
	c.leader.reports.Set(obj, false)
}

func TestATallyFollowsAClusterThatFillsUpAndGetsRoomAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("edge 4")
		w.place("app", nil)
		for _, full := range [][]string{nil, {team}, nil} {
			w.leader.reports.Set(&hubv1.SpokeReport{ObjectMeta: named("edge"), FullNamespaces: full}, false)
			expectSurveyToEqualAFullPass(w.WithT, w.leader, keyOf("app"))
			surveyed := w.leader.stateOf(keyOf("app")).surveyed
			w.Expect(surveyed.aggregate(w.api.catalog.Policy(keyOf("app")), rollout.Clearance{}).GetPolicyStatus().Problems).To(HaveLen(len(full)))
		}
	})
}

func TestAFloodOfChangesTakesBoundedMemory(t *testing.T) {
	var c changes
	for i := range 2 * maxChanged {
		c.add(strconv.Itoa(i))
	}
	clusters, all := c.take()
	NewWithT(t).Expect(all && len(clusters) == 0).To(BeTrue())
}

// BenchmarkSurvey compares what a policy's status costs after a change on one of 10,000 clusters, and on all.
func BenchmarkSurvey(b *testing.B) {
	api := &memory{objects: map[string]client.Object{}}
	r, policy := api.newLeader(), everywhere()
	r.catalog.Add(policy.Object)
	for i := range 10_000 {
		target := spokeThatIs(fmt.Sprintf("edge-%05d", i), metav1.ConditionTrue)
		obj, nodes := &hubv1.SpokeReport{ObjectMeta: named(target.Cluster)}, []*linkv1.NodeCount{{Ready: int32(i % 97)}}
		NewWithT(b).Expect(report.Fill(obj, []*linkv1.ObjectStatus{{Key: wire.Key(tunedKey), Hash: hashOf(policy), State: linkv1.State_STATE_READY, Nodes: nodes}})).To(Succeed())
		r.catalog.Add(target.Spoke)
		r.reports.Set(obj, false)
	}
	policy, state := r.catalog.Policy(tunedKey), r.stateOf(tunedKey)
	for name, change := range map[string]func(){"one": func() { state.changes.add("edge-00007") }, "all": state.changes.addAll} {
		b.Run(name, func(b *testing.B) {
			r.survey(policy, state)
			for b.Loop() {
				change()
				r.survey(policy, state).aggregate(policy, rollout.Clearance{})
			}
		})
	}
}
