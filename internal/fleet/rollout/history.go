package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

const defaultHistoryLimit = 10

// WasGood is the outcome of a revision that was good for a deleted policy, whose name another
// spec has taken. No cluster is given it unless the spec returns to it.
const WasGood hubv1.RolloutPhase = "Deleted"

// Revision is what is known of one revision. It outlives the policy's status,
// which backups drop.
type Revision struct {
	Name string

	// Number rises with each rollout, also of a revision that had one before.
	Number int64

	// Outcome is Complete for a good revision; Halted, RollingBack or RolledBack
	// for a failed one; and empty for one that has not got that far.
	Outcome hubv1.RolloutPhase

	// Stage and Failure say where and why it failed.
	Stage   string
	Failure hubv1.Problem
}

// ID names the revision's last rollout.
func (r Revision) ID() string { return fmt.Sprintf("%s-%d", r.Name, r.Number) }

// IsGood reports whether the revision has passed every stage.
func (r Revision) IsGood() bool { return r.Outcome == hubv1.RolloutComplete }

// History is a policy's revisions, by rising number.
type History []Revision

// Sort puts the revisions in order.
func (h History) Sort() {
	slices.SortFunc(h, func(a, b Revision) int { return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Name, b.Name)) })
}

// Latest returns the revision of the last rollout, or the zero value.
func (h History) Latest() Revision {
	if len(h) == 0 {
		return Revision{}
	}
	return h[len(h)-1]
}

// Stable returns the name of the last good revision, or "".
func (h History) Stable() string {
	for _, r := range slices.Backward(h) {
		if r.IsGood() {
			return r.Name
		}
	}
	return ""
}

// FollowsStable reports whether a revision came after the stable one.
func (h History) FollowsStable(r Revision) bool { return h.index(r.Name) > h.index(h.Stable()) }

// SetAside returns the history of a deleted policy, for another policy of the same name. It has
// only the revisions that were good.
func (h History) SetAside() (kept History) {
	for _, r := range h {
		if r.IsGood() || r.Outcome == WasGood {
			kept = append(kept, Revision{Name: r.Name, Number: r.Number, Outcome: WasGood})
		}
	}
	return kept
}

// skipsStages reports whether a revision is the stable one, or was so for a deleted policy and
// none has been since.
func (h History) skipsStages(name string) bool {
	return cmp.Or(h.Stable(), h.SetAside().Latest().Name) == name
}

func (h History) index(name string) int {
	return slices.IndexFunc(h, func(r Revision) bool { return r.Name == name })
}

// withHead returns a copy that ends with the head revision. If the history did not end with it, or a
// retry is requested, a new rollout begins. The stable revision needs none, and is complete at once.
func (h History) withHead(head string, retry string, cursor *hubv1.RolloutStatus) History {
	latest := h.Latest()
	if latest.Name == head && latest.Outcome != WasGood && (!latest.Outcome.HasFailed() || retry != latest.ID()) {
		return slices.Clone(h)
	}
	next := Revision{Name: head, Number: latest.Number + 1}
	if h.skipsStages(head) {
		next.Outcome = hubv1.RolloutComplete
	}
	if h.index(head) < 0 && cursor != nil && cursor.Revision == head {
		next = restoreFromCursor(cursor, next)
	}
	return append(slices.DeleteFunc(slices.Clone(h), func(r Revision) bool { return r.Name == head }), next)
}

// restoreFromCursor recovers the number and outcome of a revision whose ControllerRevision was deleted
// by hand.
func restoreFromCursor(cursor *hubv1.RolloutStatus, r Revision) Revision {
	number, _ := strconv.ParseInt(strings.TrimPrefix(cursor.ID, r.Name+"-"), 10, 64)
	r.Number = max(r.Number, number)
	if cursor.Failure != nil {
		r.Outcome, r.Stage, r.Failure = cursor.Phase, cursor.Stage, *cursor.Failure
		if r.Outcome == hubv1.RolloutRollbackBlocked {
			r.Outcome = hubv1.RolloutRollingBack
		}
	} else if cursor.Phase == hubv1.RolloutComplete {
		r.Outcome = cursor.Phase
	}
	return r
}

// UndoTarget returns the revision that an undo of the latest returns to: the one
// asked for, or else the last good one before it. That is "" for a first
// revision on its way through the stages, which is then withdrawn.
func (h History) UndoTarget(asked string, staged bool) (string, error) {
	earlier := h[:max(len(h)-1, 0)]
	if asked != "" {
		if i := earlier.index(asked); i < 0 || !earlier[i].IsGood() {
			return "", fmt.Errorf("%s is not an earlier good revision", asked)
		}
		return asked, nil
	}
	if earlier.Stable() == "" && (!staged || h.Latest().IsGood()) {
		return "", fmt.Errorf("there is no good revision before %s", h.Latest().Name)
	}
	return earlier.Stable(), nil
}

// undo marks the latest revision as failed if the request names it. It does the same to every good
// revision that is newer than the one which the request returns to.
func (h History) undo(request, stage string, staged bool) {
	id, asked, _ := strings.Cut(request, "/")
	if id != h.Latest().ID() {
		return
	}
	target, err := h.UndoTarget(asked, staged)
	if err != nil {
		return
	}
	if h.Latest().Outcome.RollsBack() && h.Stable() == target {
		return // The request stays on the policy, and must not begin the rollback again.
	}
	for i := h.index(target) + 1; i < len(h); i++ {
		if r := &h[i]; r.IsGood() || i == len(h)-1 {
			if !r.Outcome.HasFailed() {
				r.Stage = stage
				r.Failure.Cause = hubv1.Cause{Reason: reasons.Undone, Message: "the annotation " + hubv1.UndoAnnotation + " asked for it"}
			}
			r.Outcome = hubv1.RolloutRollingBack
		}
	}
}

// trimmed drops the oldest revisions, until limit are left besides the latest. It never drops the
// stable one.
func (h History) trimmed(limit int) History {
	excess, stable := len(h)-1-limit, h.Stable()
	return slices.DeleteFunc(h, func(r Revision) bool {
		if excess <= 0 || r.Name == stable {
			return false
		}
		excess--
		return true
	})
}
