package chaos

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/deals"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

// restore backs the hub up, lets the edits go on, destroys the hub, and restores
// it onto an empty API server with the manual's scripts.
func (r *run) restore(ctx context.Context, f fault) error {
	old := r.hub.Load()
	next := &hub{number: old.number + 1}
	folder := filepath.Join(r.lab.Dir, fmt.Sprint("backup-", next.number))

	r.editing.Lock()
	saved := make([]history.Version, len(r.subjects))
	for i, s := range r.subjects {
		saved[i] = s.last()
	}
	_, err := old.Shell(ctx, `examples/backup/backup.sh "$1"`, folder)
	r.editing.Unlock()
	if err != nil {
		return err
	}
	if old.number == 0 {
		close(r.backedUp)
	}

	aged := time.Now().Add(f.lasts)
	if next.Cluster, err = r.lab.StartCluster(ctx, fmt.Sprint("hub-", next.number+1)); err != nil {
		return err
	}
	sleep(ctx, time.Until(aged))

	r.editing.Lock()
	defer r.editing.Unlock()
	r.count(f)
	r.hub.Store(next)
	old.Destroy()
	r.market.note(func(*deals.Log) { r.market.hubLost = time.Now() })
	for i, s := range r.subjects {
		saved[i].Hub, saved[i].Restored = next.number, true
		s.record(saved[i])
	}
	if err := next.Succeed(ctx, old.Cluster); err != nil {
		return err
	}
	if err := r.watchHub(ctx, next); err != nil {
		return err
	}
	if _, err := next.Shell(ctx, `examples/backup/restore.sh "$1"`, folder); err != nil {
		return err
	}
	return next.InstallHub(ctx, nil)
}
