package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Observed says whether a cluster has a policy's object, and with which hash.
type Observed struct {
	Exists bool
	Hash   uint64
}

// Desired is what a cluster should have of a policy. The zero value means that it keeps what it has.
type Desired struct {
	Revision string

	// Withdraw is true if the policy's first revision is rolled back.
	Withdraw bool

	// Stranded is true if the cluster keeps a revision that was rolled back, because there is no good
	// one.
	Stranded bool
}

// Serve says what a selected cluster should hold.
func (p *Plan) Serve(spoke *hubv1.Spoke, observed Observed) Desired {
	cursor, latest := p.Cursor, p.History.Latest()
	recorded := p.IsRecorded()
	switch {
	case recorded && cursor.Phase.HasFailed():
	case latest.Name == p.Head && latest.Outcome.HasFailed():
		return Desired{} // The cursor is behind, or was lost in a restore.
	case !p.Staged():
		return Desired{Revision: p.Head}
	case !recorded:
		return Desired{}
	case cursor.Phase == hubv1.RolloutComplete, p.stageOf(cursor.Begun, spoke) >= 0:
		return Desired{Revision: p.Head}
	}

	rollsBack := cursor.Phase.RollsBack()
	has, known := p.RevisionOf(observed)
	switch {
	case !observed.Exists, rollsBack && !p.Staged():
		return Desired{Revision: cursor.StableRevision}
	case !known:
		return Desired{}
	default:
		return p.fallBack(has, observed)
	}
}

// IsRecorded reports whether the leader's cursor is about the policy as it is now.
func (p *Plan) IsRecorded() bool {
	return p.Cursor != nil && p.Cursor.Revision == p.Head && (p.current || !p.Staged())
}

// fallBack is Serve for a cluster that has a known revision, and is not to get
// the head.
func (p *Plan) fallBack(has Revision, observed Observed) Desired {
	stable, rollsBack := p.Cursor.StableRevision, p.Cursor.Phase.RollsBack()
	rolledBack := has.Outcome.RollsBack() || (rollsBack && has.Name == p.Head)
	switch {
	case stable != "" && (rollsBack || rolledBack):
		return Desired{Revision: stable}
	case !rolledBack:
		// The cluster's revision is rendered again for new labels and renewed certificates.
		return Desired{Revision: has.Name}
	case observed.Hash&creatorMask == p.creatorMark():
		return Desired{Withdraw: true}
	default:
		return Desired{Stranded: true}
	}
}

// SoakEndedAt returns the moment after which the rollout waits to hear from a spoke, or
// the zero time if it does not.
func (p *Plan) SoakEndedAt(spoke *hubv1.Spoke) time.Time {
	if c := p.Cursor; c != nil && c.SoakEndedAt != nil && p.stageOf(c.Begun, spoke) == len(c.Begun)-1 {
		return c.SoakEndedAt.Time
	}
	return time.Time{}
}

// ServesLike reports whether Serve gives the same answers for two plans of one
// generation.
func (p *Plan) ServesLike(other *Plan) bool {
	if p.servesHeadEverywhere() || other.servesHeadEverywhere() {
		return p.servesHeadEverywhere() == other.servesHeadEverywhere()
	}
	return p.current == other.current && equality.Semantic.DeepEqual(p.Cursor, other.Cursor) && slices.Equal(p.History, other.History)
}

// servesHeadEverywhere reports whether every cluster gets the head revision, whatever the leader has
// recorded.
func (p *Plan) servesHeadEverywhere() bool {
	return !p.Staged() && !p.History.Latest().Outcome.HasFailed() && (p.Cursor == nil || !p.Cursor.Phase.HasFailed())
}

// The hash of what a staged policy delivers has three parts, and spokes store
// it. So the hub can tell from an inventory which revision each cluster has,
// and whether this very policy made the object there.
const (
	revisionMask = 0xffffff00_00000000
	contentMask  = 0x000000ff_ffffff00
	creatorMask  = 0x00000000_000000ff
)

// Stamp returns the hash under which a cluster gets a revision, given that of
// the rendered content.
func (p *Plan) Stamp(revision string, content uint64, observed Observed) uint64 {
	if !p.Staged() {
		return content
	}
	first := p.Cursor != nil && p.Cursor.StableRevision == ""
	hash := tag(revision) | content&contentMask
	switch has, known := p.RevisionOf(observed); {
	case !observed.Exists && first:
		return hash | p.creatorMark()
	case known && (first || has.Name == revision):
		return hash | observed.Hash&creatorMask
	default:
		return hash
	}
}

// PartialHash returns the hash for a cluster that takes only a part of what it is offered.
// It names the revision that the cluster has, and no content that the hub renders.
func PartialHash(observed Observed, offered uint64) uint64 {
	return observed.Hash&^contentMask | ^offered&contentMask
}

// RevisionOf returns the revision that a staged policy's hash names, if it names one.
func (p *Plan) RevisionOf(observed Observed) (Revision, bool) {
	for _, r := range p.History {
		if tag(r.Name) == observed.Hash&revisionMask {
			return r, true
		}
	}
	return Revision{Name: p.Head}, tag(p.Head) == observed.Hash&revisionMask
}

func tag(revision string) uint64 { return uint64(names.DigestOf(revision)) & revisionMask }

// creatorMark is set in the hash of an object that the policy's first revision created. It depends on
// the policy's UID, so that a hub which was restored without its revisions does not withdraw the whole
// fleet's objects in a rollback.
func (p *Plan) creatorMark() uint64 { return uint64(names.DigestOf(p.policy.GetUID()))%creatorMask + 1 }
