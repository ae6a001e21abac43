package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hubward/hubward/e2e/chaos/internal/link"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	// silence is how long either end of a stream waits for a heartbeat. A half-open
	// connection is a fault for that long.
	silence = 35 * time.Second

	// hangUpWithin adds the minute for which the hub keeps a connection with no stream.
	hangUpWithin = silence + 2*time.Minute
)

// inflict starts each fault in its turn, and returns once the last has begun. A
// target that is still busy, as on a slow machine, holds up the schedule.
func (r *run) inflict(ctx context.Context, schedule []fault, ongoing *sync.WaitGroup) {
	free := map[string]<-chan struct{}{}
	for _, f := range schedule {
		sleep(ctx, f.after)
		over := make(chan struct{})
		for _, target := range f.targets() {
			if free[target] != nil {
				<-free[target]
			}
			free[target] = over
		}
		if ctx.Err() != nil {
			return
		}
		ongoing.Go(func() {
			defer close(over)
			if err := r.strike(ctx, f); err != nil {
				r.abort(fmt.Errorf("%s (%s): %w", f.kind, f.targets()[0], err))
			}
		})
	}
}

// strike returns once the fault is over. It first waits until there is something
// to hit, so that no fault counts which did nothing.
func (r *run) strike(ctx context.Context, f fault) error {
	s := r.spokes[f.cluster]
	switch f.kind {
	case killHub:
		return r.kill(ctx, f, r.hub.Load().Hub().Replica(f.index))
	case killSpoke:
		return r.kill(ctx, f, s.Spoke())
	case killAgent:
		return r.kill(ctx, f, s.Agent(nodeNames[f.index]))
	case killHubAPI:
		return r.restartAPIServer(ctx, f, r.hub.Load().Cluster)
	case killSpokeAPI:
		return r.restartAPIServer(ctx, f, s.Cluster)
	case restoreBackup:
		return r.restore(ctx, f)
	case restoreEtcd:
		return r.rewind(ctx, f, s)
	case loseRecords:
		return r.loseRecords(ctx, f, s)
	case stopRepository:
		return r.stopRepository(ctx, f)
	case restoreProvider, restoreBuyer:
		return r.restoreObjects(ctx, f, s)
	case relabelAll, wrongSecret, deleteMany, editByDay:
		return r.slip(ctx, f)
	case strandHub:
		return r.strand(ctx, f, s.link, link.Hub)
	case strandSpoke:
		return r.strand(ctx, f, s.link, link.Spoke)
	}

	if err := await(ctx, "a connection", s.link.InUse); err != nil {
		return err
	}
	r.count(f)
	defer s.link.Mend()
	if f.kind == stallLink {
		s.link.Stall()
	} else {
		s.link.Cut()
	}
	sleep(ctx, f.lasts)
	return nil
}

// kill calls meanwhile once the process is gone.
func (r *run) kill(ctx context.Context, f fault, workload lab.Workload, meanwhile ...func() error) error {
	if err := await(ctx, "its process", func() bool {
		pod, err := workload.Pod()
		return err == nil && pod.PID != 0
	}); err != nil {
		return err
	}
	r.count(f)
	workload.Stop()
	defer workload.Release()
	for _, step := range meanwhile {
		if err := step(); err != nil {
			return err
		}
	}
	sleep(ctx, f.lasts)
	return nil
}

func (r *run) restartAPIServer(ctx context.Context, f fault, cluster *lab.Cluster) error {
	r.count(f)
	cluster.StopAPIServer()
	sleep(ctx, f.lasts)
	return cluster.StartAPIServer(ctx)
}

func (r *run) strand(ctx context.Context, f fault, l *link.Link, left link.End) error {
	var connections []<-chan struct{}
	if err := await(ctx, "a connection", func() bool {
		connections = l.HalfOpen(left)
		return len(connections) > 0
	}); err != nil {
		return err
	}
	r.count(f)
	hungUp := make(chan struct{})
	r.stranded.Go(func() {
		defer close(hungUp)
		deadline := time.After(hangUpWithin)
		for _, done := range connections {
			select {
			case <-done:
			case <-ctx.Done():
			case <-deadline:
				r.violate(ruleLeak, "%s: a connection of %s is still open after %s", f.kind, spokeName(f.cluster), hangUpWithin)
				return
			}
		}
	})
	select {
	case <-hungUp:
	case <-time.After(silence):
	}
	return nil
}

// count prints a fault as it strikes.
func (r *run) count(f fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.struck = append(r.struck, f.kind)
	line := fmt.Sprintf("fault %-3d %-23s %s", len(r.struck), f.kind, strings.TrimSuffix(f.targets()[0], ", far end"))
	if f.kind == restoreEtcd {
		line += fmt.Sprint(", back by ", f.lasts)
	} else if !slices.Contains([]kind{strandHub, strandSpoke, restoreBackup}, f.kind) {
		line += fmt.Sprint(", for ", f.lasts)
	}
	r.sayf("%s", line)
}

// waitTimeout bounds a wait for something that the faults may be keeping away.
const waitTimeout = 5 * time.Minute

func await(ctx context.Context, what string, there func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, waitTimeout, errors.New("waited "+waitTimeout.String()+" for "+what))
	defer cancel()
	for !there() {
		if sleep(ctx, 100*time.Millisecond); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
