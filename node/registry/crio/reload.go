package crio

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

const (
	reloadTimeout = 10 * time.Second
	retryInterval = 5 * time.Second
)

func (v *view) Activate(ctx context.Context, w engine.Written) engine.Activation {
	if v.process == nil || !w.AwaitingReload {
		v.reload.Stop()
		return engine.Activation{}
	}
	if v.err != nil {
		// CRI-O would give up on the reload, and keep what it has.
		return engine.Activation{Err: v.err}
	}
	failure, done := v.reload.Poll(ctx, fmt.Sprint(v.process.ID, " ", w.Generation), v.in.Wake, func(ctx context.Context) (string, time.Duration) {
		if err := v.signal(ctx); err != nil {
			return err.Error(), retryInterval
		}
		return "", 0
	})
	switch {
	case !done:
		return engine.Activation{Err: task.Errorf(reasons.Reloading, "CRI-O has yet to reload %s", v.dropIns)}
	case failure != "":
		return engine.Activation{Err: task.Errorf(reasons.ReloadFailed, "%s", failure)}
	}
	return engine.Activation{}
}

// signal has CRI-O reload. No API tells which registries it has loaded, so the
// evidence is the kernel's: that this process opened their files again.
func (v *view) signal(ctx context.Context) error {
	// Until it serves, CRI-O has no handler for the signal, and would die of it.
	if _, err := engine.Info[struct{}](ctx, engine.Socket{Root: v.Root, Path: v.socket}); err != nil {
		return errors.New("CRI-O is running, but does not answer on " + v.socket)
	}
	opened, err := v.process.Opens(ctx, reloadTimeout, []string{v.conf, v.dropIns}, func() error {
		return v.process.Signal(syscall.SIGHUP)
	})
	if err != nil {
		return fmt.Errorf("signalling CRI-O: %w", err)
	}
	if !opened {
		return fmt.Errorf("CRI-O was told to reload, but has not read %s; its log says what it objects to", v.dropIns)
	}
	return nil
}
