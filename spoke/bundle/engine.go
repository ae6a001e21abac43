package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// idleTime is how long the engine runs on after the last bundle has gone.
	idleTime = time.Minute

	// An engine that has run for steadyAfter works. One that ends sooner is started again after a
	// delay that doubles, up to maxRestartDelay.
	steadyAfter     = 10 * time.Second
	maxRestartDelay = 30 * time.Second
)

// Engine runs the engine's process while any cluster has a bundle. It is a manager's Runnable, and
// so runs on the leader alone.
type Engine struct {
	changed wake.Signal

	mu    sync.Mutex
	users sets.Set[*Bundles]
	down  error
}

// NewEngine returns an Engine, which the caller starts.
func NewEngine() *Engine { return &Engine{changed: wake.New(), users: sets.New[*Bundles]()} }

func (e *Engine) use(cluster *Bundles, needs bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.users.Delete(cluster); needs && cluster.life.Err() == nil {
		e.users.Insert(cluster)
	}
	e.changed.Raise()
}

func (e *Engine) needed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.users.Len() > 0
}

// failure returns why the engine is down, or nil.
func (e *Engine) failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.down
}

func (e *Engine) setFailure(err error) {
	e.mu.Lock()
	users := e.users.UnsortedList()
	e.down = err
	e.mu.Unlock()
	for _, cluster := range users {
		cluster.enqueueAll()
	}
}

// Start supervises the process until ctx ends.
func (e *Engine) Start(ctx context.Context) error {
	var delay time.Duration
	for ctx.Err() == nil {
		if !e.needed() {
			select {
			case <-e.changed:
			case <-ctx.Done():
			}
			continue
		}
		began := time.Now()
		err := e.run(ctx)
		if err == nil || time.Since(began) > steadyAfter {
			delay = 0
		}
		if err == nil {
			continue
		}
		log.FromContext(ctx).Error(err, "The engine has ended; starting it again", "delay", delay.String())
		// A single restart is over before anybody could act on it.
		if delay > 0 {
			e.setFailure(fmt.Errorf("the spoke's process %s keeps ending: %w; see the spoke's log", names.Engine, err))
		}
		wake.Sleep(ctx, delay)
		delay = min(max(2*delay, time.Second), maxRestartDelay)
	}
	return nil
}

// run returns nil if it has stopped the process itself.
func (e *Engine) run(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The engine takes the spoke's flags, but serves no port. Of two flags, the last counts.
	args := slices.Concat(os.Args[1:], []string{"--metrics-bind-address=0", "--health-probe-bind-address=0", "--pprof-bind-address="})
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), names.Engine), args...)
	cmd.Stderr = os.Stderr
	// The engine ends when this pipe closes, so it never outlives the spoke, even one that is killed.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	steady := time.After(steadyAfter)
	for {
		var idle <-chan time.Time
		if !e.needed() {
			idle = time.After(idleTime)
		}
		select {
		case <-e.changed:
		case <-steady:
			e.setFailure(nil)
		case <-idle:
			stop()
		case err := <-ended:
			if ctx.Err() != nil {
				return nil
			}
			return cmp.Or(err, errors.New("it ended by itself"))
		}
	}
}
