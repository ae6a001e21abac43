package health

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
)

// State is one cluster's state for one policy. Each has a count in hubv1.ClusterCount. It adds what
// the hub knows, such as the connection and the rollout, to the linkv1.State that the spoke reports.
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

// Evaluation is the state of one of a policy's targets, as the policy's status counts it.
type Evaluation struct {
	State  State
	Causes []hubv1.Cause

	// Current is true if the target's report is about exactly what the spec has
	// for it. Only then do its nodes, replicas and savings count.
	Current bool
}

// Evaluator returns the function with which the leader evaluates the policy's targets. The CLI and the
// dashboard use it to show each cluster.
func Evaluator(policy *placement.Policy) func(Cluster) Evaluation {
	fault := deliveryFault(policy)
	return func(c Cluster) Evaluation {
		state, causes, hasHead := c.evaluate(policy, fault)
		return Evaluation{State: state, Causes: causes, Current: hasHead}
	}
}

// deliveryFault returns the policy's fault, unless the spec's revision has failed and so is not
// delivered anyway.
func deliveryFault(policy *placement.Policy) *hubv1.Cause {
	if plan := policy.Plan; plan != nil && plan.Cursor != nil && plan.Cursor.Failure != nil {
		return nil
	}
	return policy.Fault()
}
