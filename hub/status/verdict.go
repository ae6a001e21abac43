package status

import (
	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/report"
)

// Standing is where one cluster stands with one policy: the count of
// hubv1.ClusterCount that it adds to.
type Standing string

// The standings.
const (
	Failed      Standing = "Failed"
	Waiting     Standing = "Waiting"
	Unreachable Standing = "Unreachable"
	Progressing Standing = "Progressing"
	Ready       Standing = "Ready"
)

var standingNames = [standings]Standing{failed: Failed, waiting: Waiting, unreachable: Unreachable, progressing: Progressing, ready: Ready}

// Verdict is what a policy's status makes of one of its targets.
type Verdict struct {
	Standing Standing
	Causes   []hubv1.Cause

	// Current is true if the target's report is about exactly what the spec has
	// for it. Only then do its nodes, replicas and savings count.
	Current bool
}

// Judge returns the function by which the leader judges the policy's targets,
// for those who show the pairs that a status only counts. entry is what the
// target's cluster reported for its key, or the zero value.
func Judge(policy *placement.Policy) func(target placement.Target, entry report.Entry) Verdict {
	fault := deliveryFault(policy)
	return func(target placement.Target, entry report.Entry) Verdict {
		stands, causes, hasHead := cluster{Target: target, entry: entry}.judge(policy, fault)
		return Verdict{Standing: standingNames[stands], Causes: causes, Current: hasHead}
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
