package rollout

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// fleet simulates a hub and its clusters. As on a real hub, nothing lasts from
// one step to the next but the policy and its history.
type fleet struct {
	*WithT

	policy   *hubv1.TuningPolicy
	head     string
	history  History
	clusters []*member

	now, leaderSince time.Time

	// gets, if set, hears of each change to what a cluster holds.
	gets func(m *member, revision string)
}

type member struct {
	Cluster

	revision string
	hash     uint64

	// state is about revision.
	state linkv1.State

	// cutOff is true while the hub takes it for connected, and hears nothing.
	cutOff bool
}

var canaries = hubv1.Stage{Name: "canary", ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "canary"}}}

func lasting(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

func newFleet(t *testing.T, spec hubv1.Rollout) *fleet {
	f := &fleet{WithT: NewWithT(t), policy: &hubv1.TuningPolicy{}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.policy.UID, f.policy.Annotations, f.policy.Spec.Rollout = "first", map[string]string{}, &spec
	return f
}

func (f *fleet) join(tier string) *member {
	f.now = f.now.Add(time.Second)
	m := &member{Cluster: Cluster{Connected: true, Since: f.now, Spoke: &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{
		Name: fmt.Sprint("edge-", len(f.clusters)), Labels: map[string]string{"tier": tier}, CreationTimestamp: metav1.NewTime(f.now),
	}}}}
	f.clusters = append(f.clusters, m)
	return m
}

func (f *fleet) edit(head string) {
	f.head = head
	f.policy.Generation++
}

// restore loses the status and the UID, as a backup does.
func (f *fleet) restore() {
	f.policy.Status, f.policy.UID, f.leaderSince = hubv1.PolicyStatus{}, types.UID(f.now.String()), f.now
}

func (f *fleet) connect(m *member, connected bool) {
	if m.Connected != connected {
		m.Connected, m.Since = connected, f.now
	}
}

func (f *fleet) plan() *Plan {
	plan, err := NewPlan("Tuning/tuned", f.policy, f.head, f.history)
	f.Expect(err).NotTo(HaveOccurred())
	return plan
}

func (f *fleet) cursor() *hubv1.RolloutStatus { return f.policy.Status.Rollout }

// lead is one step of the leader, which may die before it writes the status.
func (f *fleet) lead(dies bool) {
	inputs := Inputs{Now: f.now, LeaderSince: f.leaderSince, Frozen: f.policy.Spec.Suspend}
	for _, m := range f.clusters {
		if m.State, m.Cause = linkv1.State_STATE_UNSPECIFIED, (hubv1.Cause{}); m.revision == f.head {
			m.State = m.state
		}
		if m.Connected && !m.cutOff {
			m.HeardAfter = f.now
		}
		m.OutsideWindow = m.revision != f.head && m.Calendar.At(f.now).Closed
		if m.State == linkv1.State_STATE_FAILED {
			m.Cause = hubv1.Cause{Node: "node-a", Reason: "Broken", Message: "it broke"}
		}
		inputs.Clusters = append(inputs.Clusters, m.Cluster)
	}
	plan, _ := f.plan().Step(inputs)
	if f.history = plan.History; dies {
		f.leaderSince = f.now
		return
	}
	stored, err := json.Marshal(hubv1.PolicyStatus{ObservedGeneration: f.policy.Generation, Rollout: plan.Cursor})
	f.Expect(err).NotTo(HaveOccurred())
	f.policy.Status = hubv1.PolicyStatus{}
	f.Expect(json.Unmarshal(stored, &f.policy.Status)).To(Succeed())
}

// serve does what the gateways do.
func (f *fleet) serve() {
	plan := f.plan()
	for _, m := range f.clusters {
		if !m.Connected || f.policy.Spec.Suspend {
			continue
		}
		observed := Observed{Exists: m.revision != "", Hash: m.hash}
		desired := plan.Serve(m.Spoke, observed)
		if (desired.Revision == "" && !desired.Withdraw) || m.Calendar.At(f.now).Closed {
			continue
		}
		if m.hash = plan.Stamp(desired.Revision, 1<<8, observed); desired.Revision != m.revision {
			if f.gets != nil {
				f.gets(m, desired.Revision)
			}
			m.revision, m.state = desired.Revision, linkv1.State_STATE_PROGRESSING
		}
	}
}

// after lets time pass, and then has the hub act.
func (f *fleet) after(d time.Duration) hubv1.RolloutPhase {
	f.now = f.now.Add(d)
	f.lead(false)
	f.serve()
	return f.cursor().Phase
}

// settle has every connected cluster get ready, until that changes nothing.
func (f *fleet) settle() hubv1.RolloutPhase {
	for range 5 {
		f.after(time.Second)
		for _, m := range f.clusters {
			if m.Connected && m.state == linkv1.State_STATE_PROGRESSING {
				m.state = linkv1.State_STATE_READY
			}
		}
	}
	return f.cursor().Phase
}

// establish makes a revision the good one, whatever the stages.
func (f *fleet) establish(revision string) {
	spec := f.policy.Spec.Rollout
	f.policy.Spec.Rollout = &hubv1.Rollout{}
	f.edit(revision)
	f.Expect(f.settle()).To(Equal(hubv1.RolloutComplete))
	f.policy.Spec.Rollout = spec
}

// revisions has each cluster's revision, or "-".
func (f *fleet) revisions() (all string) {
	for _, m := range f.clusters {
		all += (m.revision + "-")[:1]
	}
	return all
}
