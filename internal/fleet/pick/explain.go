package pick

import (
	"fmt"
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/text"
)

// Explain says why the last decision has or lacks a selected cluster.
func Explain(in Inputs, name string) string {
	d := newDecision(in)
	if picked := d.picked[name]; picked != nil {
		return "yes: " + picked.Why
	}
	if leaving := d.leaving[name]; leaving != nil {
		return "no longer: " + DescribeLeaving(*leaving)
	}
	d.recovering = false
	r := d.ranked()
	i := slices.IndexFunc(r.candidates, func(c candidate) bool { return c.Spoke.Name == name })
	switch {
	case i < 0:
		return "no: it is not selected"
	case r.candidates[i].filter != "":
		return fmt.Sprintf("no: it is ruled out as a cluster %s (%s)", r.candidates[i].filter, r.grounds(&r.candidates[i]))
	case len(d.picked) < int(in.Spec.Count):
		return "not yet: it fits, and the hub has yet to decide"
	default:
		return fmt.Sprintf("no: it fits, with %s, but %s ranked higher or came first, and picks do not move for a better cluster",
			r.grounds(&r.candidates[i]), text.Some(in.Last.Picked, maxNamed))
	}
}

var whyLeaving = map[hubv1.MoveCause]string{
	hubv1.MoveOffline:    "it was offline for too long",
	hubv1.MoveFailed:     "it was failed for too long",
	hubv1.MoveDrained:    "it is drained",
	hubv1.MoveDeselected: "it is no longer selected",
	hubv1.MoveUngranted:  "it is no longer granted",
	hubv1.MoveSurplus:    "it has a copy beyond the count",
}

// DescribeLeaving says why a cluster leaves, and what its copy waits for.
func DescribeLeaving(l hubv1.LeavingCluster) string {
	switch why := whyLeaving[l.Cause]; {
	case l.Withdraw:
		return why + ", and its copy is being removed"
	case l.Cause == hubv1.MoveUngranted:
		return fmt.Sprintf("%s, and its copy goes once it is replaced, or at %s", why, l.Since.Add(ungrantedGrace).UTC().Format(time.RFC3339))
	case l.ReplacedBy != "":
		return fmt.Sprintf("%s, and its copy goes once %s is ready, and enough others are", why, l.ReplacedBy)
	default:
		return why + ", and its copy goes once every pick is ready"
	}
}
