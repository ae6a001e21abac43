package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Cluster is one of a policy's targets, with what it last reported.
type Cluster struct {
	placement.Target

	// Entry is the zero value if it reported nothing for the policy.
	Entry report.Entry

	// ClosedAt is when its last stream ended, if that is known.
	ClosedAt time.Time

	// HeardAfter is a moment after which its gateway has heard from it.
	HeardAfter time.Time

	// Full is true if it has no room for another object of the key's namespace.
	Full bool

	// Unreported is true if it has no SpokeReport, as after a restore.
	Unreported bool
}

// Join adds to each of a policy's targets what its cluster has reported.
func Join(policy *placement.Policy, targets []placement.Target, reports func(cluster string) *report.Unpacked) []Cluster {
	// Most targets have the policy's own key, so that is hashed only once.
	clusters, own := make([]Cluster, len(targets)), policy.Key.ID()
	for i, target := range targets {
		id, reported := own, reports(target.Cluster)
		if target.Key != policy.Key {
			id = target.Key.ID()
		}
		clusters[i] = Cluster{
			Target: target, Entry: reported.Entries.Get(id), ClosedAt: reported.ClosedAt, HeardAfter: reported.HeardAfter,
			Full: reported.IsFull(target.Key.Namespace), Unreported: reported.Object == nil,
		}
	}
	return clusters
}

var causeFull = hubv1.Cause{
	Reason:  reasons.ClusterFull,
	Message: fmt.Sprintf("the cluster holds %d delivered objects, which is the limit; merge or withdraw some of its policies", wire.MaxObjects),
}

// A tenant is not told how much the cluster holds for others.
var causeShareUsed = hubv1.Cause{
	Reason:  reasons.ClusterFull,
	Message: "the namespace has as many delivered objects on the cluster as it may; merge or withdraw some of its policies",
}

func (c Cluster) whyFull() hubv1.Cause {
	if c.Key.Namespace != "" {
		return causeShareUsed
	}
	return causeFull
}

func (c Cluster) lacksRoom() bool { return c.Full && !c.observed().Exists }

func (c Cluster) observed() rollout.Observed {
	return rollout.Observed{Exists: c.Entry.PackedObjectStatus != nil, Hash: c.Entry.GetHash()}
}

func (c Cluster) connection() *metav1.Condition {
	return meta.FindStatusCondition(c.Spoke.Status.Conditions, hubv1.ConnectedCondition)
}

func (c Cluster) neverJoined() bool {
	connection := c.connection()
	return connection != nil && connection.Reason == reasons.NotEnrolled
}

// unsavedReport returns a cause if the hub cannot save the cluster's report, whose entries are then
// out of date.
func (c Cluster) unsavedReport() *hubv1.Cause {
	if saved := meta.FindStatusCondition(c.Spoke.Status.Conditions, hubv1.ReportSavedCondition); saved != nil {
		return &hubv1.Cause{Reason: saved.Reason, Message: saved.Message}
	}
	return nil
}

// failures returns the causes of a failed entry, of which there is at least one.
func (c Cluster) failures() []hubv1.Cause {
	if len(c.Entry.Causes) == 0 {
		return []hubv1.Cause{{Reason: reasons.Failed, Message: "the cluster's report has no room for the cause; see the object's status there"}}
	}
	return c.Entry.Causes
}

// evaluate returns the cluster's state and its causes. hasHead says whether the cluster's entry is
// about exactly what the policy's spec renders for it.
func (c Cluster) evaluate(policy *placement.Policy, fault *hubv1.Cause) (_ State, _ []hubv1.Cause, hasHead bool) {
	if fault := cmp.Or(fault, c.Fault); fault != nil {
		return stateOf(fault), []hubv1.Cause{bounded(*fault)}, false
	}
	desired := policy.Plan.Serve(c.Spoke, c.observed())
	if desired.Stranded {
		return Failed, []hubv1.Cause{{Reason: reasons.NoGoodRevision, Message: "it keeps a revision that has failed or was undone, since the hub knows no good one; edit the policy"}}, false
	}
	// A cluster that is to keep what it has is already in the desired state.
	hasDesired, state := !desired.Withdraw, linkv1.State_STATE_READY
	if desired.Revision != "" {
		hash, fault := policy.Check(desired.Revision, c.Spoke, c.observed())
		if fault != nil && c.neverJoined() {
			return Unreachable, []hubv1.Cause{bounded(*fault)}, false
		} else if fault != nil {
			return stateOf(fault), []hubv1.Cause{bounded(*fault)}, false
		}
		hasDesired, state = c.Entry.GetHash() == hash, c.Entry.GetState()
	}
	return c.stateFor(policy, hasDesired, hasDesired && desired.Revision == policy.Plan.Head, state)
}

// stateFor is evaluate for a cluster whose revision can be rendered. state is about that
// revision if hasDesired.
func (c Cluster) stateFor(policy *placement.Policy, hasDesired, hasHead bool, state linkv1.State) (State, []hubv1.Cause, bool) {
	switch connection := c.connection(); {
	case c.unsavedReport() != nil:
		return Unreachable, []hubv1.Cause{*c.unsavedReport()}, false
	case c.Entry.GetState() == linkv1.State_STATE_PAUSED:
		return Waiting, c.Entry.Causes, hasHead
	case hasHead && state == linkv1.State_STATE_READY:
		// The causes of a ready object are its unsupported nodes. An Orphaned mark is about to be
		// removed.
		return Ready, slices.DeleteFunc(slices.Clone(c.Entry.Causes), func(c hubv1.Cause) bool { return c.Reason == reasons.Orphaned }), true
	case hasDesired && state == linkv1.State_STATE_FAILED:
		return Failed, c.failures(), hasHead
	case hasDesired && state == linkv1.State_STATE_READY, !hasDesired && policy.Object.GetPolicySpec().Suspend:
		return Waiting, nil, false
	case connection != nil && connection.Status != metav1.ConditionTrue:
		return Unreachable, []hubv1.Cause{bounded(hubv1.Cause{Reason: connection.Reason, Message: connection.Message})}, hasHead
	case hasDesired:
		return Progressing, c.Entry.Causes, hasHead
	case policy.AwaitsWindow(c.Target, c.observed()):
		return Waiting, []hubv1.Cause{bounded(c.Calendar.Cause(c.Window))}, false
	case c.lacksRoom():
		return Progressing, []hubv1.Cause{c.whyFull()}, false
	default:
		return Progressing, nil, false
	}
}

// stateOf returns the state of a cluster that cannot be given a revision.
func stateOf(fault *hubv1.Cause) State {
	if fault.Reason == reasons.SourcePending {
		return Progressing
	}
	return Failed
}

// passingFaults fail no revision, because a Secret or a chart may be published a moment after the policy.
var passingFaults = []string{reasons.ReferenceNotShared, reasons.SnapshotMissing, reasons.SourcePending, reasons.SourceFailed}

// ForRollout returns the cluster's state for the spec's revision, whether or not the rollout has
// reached the cluster. A revision that cannot be rendered fails only a connected cluster.
func (c Cluster) ForRollout(policy *placement.Policy) rollout.Cluster {
	out := rollout.Cluster{Spoke: c.Spoke, HeardAfter: c.HeardAfter, Calendar: c.Calendar}
	if connection := c.connection(); connection != nil {
		if out.Connected = connection.Status == metav1.ConditionTrue; out.Connected || WasLost(connection) {
			out.Since = c.Since(connection)
		}
	}

	switch hash, fault := policy.Check(policy.Plan.Head, c.Spoke, c.observed()); {
	case fault != nil && (!out.Connected || slices.Contains(passingFaults, fault.Reason)):
		out.Cause = bounded(*fault)
	case fault != nil:
		out.State, out.Cause = linkv1.State_STATE_FAILED, bounded(*fault)
	case c.unsavedReport() != nil:
		out.Cause = *c.unsavedReport()
	case c.Entry.GetState() == linkv1.State_STATE_PAUSED:
		out.State = linkv1.State_STATE_PAUSED
	case c.lacksRoom():
		out.Cause = c.whyFull()
	case c.Entry.GetHash() != hash:
		out.Awaited, out.OutsideWindow = awaitingReport, policy.AwaitsWindow(c.Target, c.observed())
	case c.Entry.GetState() == linkv1.State_STATE_READY:
		inEffect := func(count *linkv1.NodeCount) bool { return count.GetReady() > count.GetOutranked() }
		out.State, out.NoNodes = linkv1.State_STATE_READY, kinds.Named(policy.Key.Kind).IsForNodes && !slices.ContainsFunc(c.Entry.GetNodes(), inEffect)
	case c.Entry.GetState() == linkv1.State_STATE_FAILED:
		out.State, out.Cause = linkv1.State_STATE_FAILED, c.failures()[0]
	default:
		if out.State, out.Awaited = linkv1.State_STATE_PROGRESSING, c.awaited(); len(c.Entry.Causes) > 0 {
			out.Cause = c.Entry.Causes[0]
		}
	}
	return out
}

// Since returns when the cluster connected or disconnected, given its Connected condition.
func (c Cluster) Since(connection *metav1.Condition) time.Time {
	// The condition follows the end of a stream by some seconds.
	if WasLost(connection) && !c.ClosedAt.IsZero() {
		return c.ClosedAt
	}
	return connection.LastTransitionTime.Time
}

const awaitingReport = "waiting for the cluster to report the revision"

// awaited says what a cluster that reports progress is waiting for.
func (c Cluster) awaited() string {
	var progressing int
	for _, count := range c.Entry.GetNodes() {
		progressing += int(count.GetProgressing())
	}
	switch named := c.Entry.GetProgressingNodes(); {
	case len(named) > 0 && progressing > len(named):
		return fmt.Sprintf("waiting for %s and %s", strings.Join(named, ", "), text.Count(progressing-len(named), "more node"))
	case len(named) > 0:
		return "waiting for " + strings.Join(named, ", ")
	case progressing > 0:
		// The spoke names none, or its report had no room.
		return "waiting for " + text.Count(progressing, "node") + ", for which see kubectl get nodestates on the cluster"
	case len(c.Entry.Causes) > 0:
		return ""
	default:
		return "waiting for its spoke to reconcile the object, whose status on the cluster may say more"
	}
}

func bounded(cause hubv1.Cause) hubv1.Cause {
	cause.Message = text.Line(cause.Message, wire.MaxMessageBytes)
	return cause
}

// WasLost reports whether a Connected condition says that the cluster had a stream, and may reconnect.
func WasLost(c *metav1.Condition) bool {
	return c.Reason == reasons.Disconnected || c.Reason == reasons.GatewayLost
}
