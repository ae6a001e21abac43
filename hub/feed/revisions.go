package feed

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// revisionProof remembers how far the catalog's revisions are known to reach.
type revisionProof struct {
	input *input

	mu sync.Mutex

	// began is when the last proof that succeeded began.
	began time.Time

	// next is when another may begin.
	next time.Time
}

// CatchUpRevisions returns once the catalog holds every revision that was written
// before a moment. One list serves all who ask about a moment before it began. If
// it is too soon for another, nothing is proven, and the caller must ask again after
// wait. The feed must have synced.
func (f *Feed) CatchUpRevisions(ctx context.Context, moment time.Time) (wait time.Duration, _ error) {
	proof := &f.revisions
	proof.mu.Lock()
	defer proof.mu.Unlock()
	if proof.began.After(moment) {
		return 0, nil
	}
	if wait := time.Until(proof.next); wait > 0 {
		return wait, nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	began := time.Now()
	if err := proof.input.catchUp(ctx, f.hub.GetAPIReader()); err != nil {
		return 0, fmt.Errorf("catching up with the API server's revisions: %w", err)
	}
	proof.began, proof.next = began, time.Now().Add(restAfter(proof.input))
	return 0, nil
}
