package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Observed is what a cluster has of a policy.
type Observed struct {
	Exists bool
	Hash   uint64
}

// Desired is what a cluster should hold. The zero value leaves it as it is.
type Desired struct {
	Revision string

	// Withdraw takes back a first revision.
	Withdraw bool

	// Stranded says that it keeps a revision which was rolled back, for want of
	// a good one.
	Stranded bool
}

// Serve says what a selected cluster should hold.
func (p *Plan) Serve(spoke *hubv1.Spoke, held Observed) Desired {
	cursor, latest := p.Cursor, p.History.Latest()
	recorded := cursor != nil && cursor.Revision == p.Head && (p.current || !p.Staged())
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
	has, known := p.RevisionOf(held)
	switch {
	case !held.Exists, rollsBack && !p.Staged():
		return Desired{Revision: cursor.StableRevision}
	case !known:
		return Desired{}
	default:
		return p.fallBack(has, held)
	}
}

// fallBack is Serve for a cluster that has a known revision, and is not to get
// the head.
func (p *Plan) fallBack(has Revision, held Observed) Desired {
	stable, rollsBack := p.Cursor.StableRevision, p.Cursor.Phase.RollsBack()
	condemned := has.Outcome.RollsBack() || (rollsBack && has.Name == p.Head)
	switch {
	case stable != "" && (rollsBack || condemned):
		return Desired{Revision: stable}
	case !condemned:
		// What it has still follows its labels and its Secrets.
		return Desired{Revision: has.Name}
	case held.Hash&markMask == p.mark():
		return Desired{Withdraw: true}
	default:
		return Desired{Stranded: true}
	}
}

// ServesLike reports whether Serve gives the same answers for two plans of one
// generation.
func (p *Plan) ServesLike(other *Plan) bool {
	if p.unhindered() || other.unhindered() {
		return p.unhindered() == other.unhindered()
	}
	return p.current == other.current && equality.Semantic.DeepEqual(p.Cursor, other.Cursor) && slices.Equal(p.History, other.History)
}

// unhindered reports whether every cluster gets the head, whatever the leader
// has recorded.
func (p *Plan) unhindered() bool {
	return !p.Staged() && !p.History.Latest().Outcome.HasFailed() && (p.Cursor == nil || !p.Cursor.Phase.HasFailed())
}

// The hash of what a staged policy delivers has three parts, and spokes store
// it. So the hub can tell from an inventory which revision each cluster has,
// and whether this very policy made the object there.
const (
	revisionMask = 0xffffff00_00000000
	contentMask  = 0x000000ff_ffffff00
	markMask     = 0x00000000_000000ff
)

// Stamp returns the hash under which a cluster gets a revision, given that of
// the rendered content.
func (p *Plan) Stamp(revision string, content uint64, held Observed) uint64 {
	if !p.Staged() {
		return content
	}
	first := p.Cursor != nil && p.Cursor.StableRevision == ""
	hash := tag(revision) | content&contentMask
	switch has, known := p.RevisionOf(held); {
	case !held.Exists && first:
		return hash | p.mark()
	case known && (first || has.Name == revision):
		return hash | held.Hash&markMask
	default:
		return hash
	}
}

// RevisionOf returns the revision that a staged policy's hash names, if it names one.
func (p *Plan) RevisionOf(held Observed) (Revision, bool) {
	for _, r := range p.History {
		if tag(r.Name) == held.Hash&revisionMask {
			return r, true
		}
	}
	return Revision{Name: p.Head}, tag(p.Head) == held.Hash&revisionMask
}

func tag(revision string) uint64 { return uint64(names.DigestOf(revision)) & revisionMask }

// mark depends on the UID, so a hub that was restored without its revisions
// does not take the whole fleet's objects for those of a first one.
func (p *Plan) mark() uint64 { return uint64(names.DigestOf(p.policy.GetUID()))%markMask + 1 }
