package health

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
)

// State is where one cluster stands with one policy: the count of hubv1.ClusterCount
// that it adds to.
type State string

// The states.
const (
	Failed      State = "Failed"
	Waiting     State = "Waiting"
	Unreachable State = "Unreachable"
	Progressing State = "Progressing"
	Ready       State = "Ready"
)

// worstFirst is the order in which problems are listed.
var worstFirst = [...]State{Failed, Waiting, Unreachable, Progressing, Ready}

func (s State) rank() int { return slices.Index(worstFirst[:], s) }

// Evaluation is what a policy's status makes of one of its targets.
type Evaluation struct {
	State  State
	Causes []hubv1.Cause

	// Current is true if the target's report is about exactly what the spec has
	// for it. Only then do its nodes, replicas and savings count.
	Current bool
}

// Evaluator returns the function by which the leader evaluates the policy's targets,
// for those who show the pairs that a status only counts. entry is what the
// target's cluster reported for its key, or the zero value.
func Evaluator(policy *placement.Policy) func(target placement.Target, entry report.Entry) Evaluation {
	fault := deliveryFault(policy)
	return func(target placement.Target, entry report.Entry) Evaluation {
		state, causes, hasHead := Cluster{Target: target, Entry: entry}.evaluate(policy, fault)
		return Evaluation{State: state, Causes: causes, Current: hasHead}
	}
}

// deliveryFault is the policy's fault, unless its revision has failed and goes
// nowhere in any case.
func deliveryFault(policy *placement.Policy) *hubv1.Cause {
	if plan := policy.Plan; plan != nil && plan.Cursor != nil && plan.Cursor.Failure != nil {
		return nil
	}
	return policy.Fault()
}
