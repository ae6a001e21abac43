package pick

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Picker decides for the policies of a Catalog, one at a time. It remembers what each has
// claimed, so that decisions which no cluster has acted on yet count against its room.
type Picker struct {
	catalog *placement.Catalog
	reports func(cluster string) *report.Unpacked

	// since is when the hub's leader began to watch the fleet.
	since time.Time

	mu     sync.Mutex
	claims claims
}

// NewPicker returns a Picker that knows the picks in the statuses of a filled catalog. reports never
// returns nil.
func NewPicker(catalog *placement.Catalog, reports func(cluster string) *report.Unpacked, leaderSince time.Time) *Picker {
	p := &Picker{catalog: catalog, reports: reports, since: leaderSince, claims: claims{byPolicy: map[kinds.Key][]claim{}, byCluster: map[string][]claim{}}}
	for _, key := range catalog.Keys() {
		if policy := catalog.Policy(key); policy != nil && policy.Pick() != nil {
			p.claims.set(key, policy.Pick(), policy.Picks)
		}
	}
	return p
}

// Outcome is a decision, and what follows from it.
type Outcome struct {
	hubv1.Picks

	// RequeueAfter is when to decide again even if nothing changes, or zero.
	RequeueAfter time.Duration

	// FreesRoom is true if another policy may now fit where it did not.
	FreesRoom bool
}

// Decide returns a policy's next picks, and counts them as claims. restored says whether an
// earlier hub may have delivered the policy.
func (p *Picker) Decide(policy *placement.Policy, restored bool, now time.Time) Outcome {
	if policy.Pick() == nil {
		return Outcome{FreesRoom: p.Forget(policy.Key)}
	}
	out := Outcome{Picks: policy.Picks}
	if policy.Plan == nil || policy.MissingGrant() != nil {
		if out.Pick == nil && restored {
			out.Pick = &hubv1.PickStatus{Recovering: true, Restored: true}
		}
		return out
	}
	in := p.inputs(policy, now)
	in.Restored, in.Suspended = restored, policy.Object.GetPolicySpec().Suspend
	p.mu.Lock()
	defer p.mu.Unlock()
	if out.Picks, out.RequeueAfter = Decide(in); len(out.Pick.RuledOut) > 0 {
		out.RequeueAfter = wake.Sooner(out.RequeueAfter, p.claims.untilOneLapses(policy.Key.Namespace, now))
	}
	out.FreesRoom = p.claims.set(policy.Key, policy.Pick(), out.Picks)
	return out
}

// Revert makes a policy's claims those of its status again, after a decision that is not recorded.
func (p *Picker) Revert(policy *placement.Policy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims.set(policy.Key, policy.Pick(), policy.Picks)
}

// Explain says why a valid policy that has placement.pick has or has not picked a cluster.
func (p *Picker) Explain(policy *placement.Policy, cluster string, now time.Time) string {
	in := p.inputs(policy, now)
	p.mu.Lock()
	defer p.mu.Unlock()
	return Explain(in, cluster)
}

// Forget drops a policy's claims, and reports whether that frees room.
func (p *Picker) Forget(key kinds.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.claims.set(key, &hubv1.Pick{}, hubv1.Picks{})
}

func (p *Picker) inputs(policy *placement.Policy, now time.Time) Inputs {
	spokes := p.catalog.Spokes()
	return Inputs{
		Policy: policy.Key.String(), Spec: *policy.Pick(), Stages: policy.Plan.RequiredSelectors(), Last: policy.Picks, Clusters: p.clusters(policy, spokes),
		Room: func(cluster string, resources []string) []int64 {
			return p.claims.room(policy.Key, cluster, resources, p.reports(cluster), now)
		},
		InOutage: func(since time.Time) bool { return InOutage(p.connections(spokes), since, now) },
		Now:      now, Created: policy.Object.GetCreationTimestamp().Time, LeaderSince: p.since, HasRun: policy.Plan.History.Stable() != "",
	}
}

func (p *Picker) clusters(policy *placement.Policy, spokes []*hubv1.Spoke) []Cluster {
	clusters, id := make([]Cluster, 0, len(spokes)), policy.Key.ID()
	revisions := map[string]rollout.Revision{}
	for _, spoke := range spokes {
		target := p.catalog.TargetOn(policy, spoke)
		reported := p.reports(spoke.Name)
		entry, connection := reported.Entries.Get(id), connectionOf(spoke, reported)
		c := Cluster{
			Spoke: target.Spoke, Selected: policy.Matches(target.Spoke), Copy: copyOf(entry),
			Connected: connection.Connected, Since: connection.Since, LostGateway: connection.lostGateway, Unheard: reported.Object == nil && placement.IsEnrolled(spoke),
			Full: reported.IsFull(policy.Key.Namespace), Closed: target.Window.Closed, Architectures: reported.Architectures,
		}
		c.Ungranted = !c.Selected && !policy.IsGranted(c.Spoke)
		if observed := reported.Observed(id); observed.Exists {
			c.Outdated = c.Selected && !hasWhatIsDue(policy, c.Spoke, observed)
			if policy.Pick().FailoverAfter != nil {
				revisions[spoke.Name] = policy.ObservedRevision(c.Spoke, observed)
			}
		}
		if c.Selected || c.Copy != Absent || slices.Contains(policy.Picks.Picked, spoke.Name) {
			clusters = append(clusters, c)
		}
	}
	markBroken(clusters, revisions)
	return clusters
}

// hasWhatIsDue reports whether a cluster's copy is not about to be changed.
func hasWhatIsDue(policy *placement.Policy, spoke *hubv1.Spoke, observed rollout.Observed) bool {
	desired := policy.Plan.Serve(spoke, observed)
	if desired.Revision == "" {
		return policy.Plan.IsRecorded() && desired == rollout.Desired{}
	}
	hash, fault := policy.Check(desired.Revision, spoke, observed)
	return fault == nil && hash == observed.Hash
}

// markBroken marks the failed copies whose revision is ready on another cluster. For a lone copy it is
// enough that the revision has been good before. If its replacement fails too, it is no longer alone.
func markBroken(clusters []Cluster, revisions map[string]rollout.Revision) {
	working, copies := sets.New[string](), 0
	for _, c := range clusters {
		if c.Connected && c.Copy != Absent {
			copies++
		}
		if c.Connected && c.Copy == Ready {
			working.Insert(revisions[c.Spoke.Name].Name)
		}
	}
	for i, c := range clusters {
		r := revisions[c.Spoke.Name]
		if c.Copy == Failed && r.Name != "" && (working.Has(r.Name) || (copies == 1 && r.Outcome == hubv1.RolloutComplete)) {
			clusters[i].Copy = Broken
		}
	}
}

func copyOf(entry report.Entry) Copy {
	switch {
	case entry.PackedObjectStatus == nil:
		return Absent
	case entry.GetState() == linkv1.State_STATE_READY:
		return Ready
	case entry.GetState() == linkv1.State_STATE_FAILED:
		return Failed
	default:
		return Progressing
	}
}

type connection struct {
	Connection

	lostGateway bool
}

// connectionOf counts a cluster as connected only while its report is current too.
func connectionOf(spoke *hubv1.Spoke, reported *report.Unpacked) connection {
	condition := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition)
	if condition == nil {
		return connection{Connection: Connection{Since: spoke.CreationTimestamp.Time}}
	}
	c := Connection{Since: health.Cluster{ClosedAt: reported.ClosedAt}.Since(condition)}
	if c.Connected = condition.Status == metav1.ConditionTrue; c.Connected && !reported.ClosedAt.IsZero() {
		c = Connection{Since: reported.ClosedAt}
	}
	return connection{c, condition.Reason == reasons.GatewayLost || condition.Reason == reasons.NoStream}
}

func (p *Picker) connections(spokes []*hubv1.Spoke) (fleet []Connection) {
	for _, spoke := range spokes {
		if placement.IsEnrolled(spoke) && !spoke.Spec.Revoked {
			fleet = append(fleet, connectionOf(spoke, p.reports(spoke.Name)).Connection)
		}
	}
	return fleet
}
