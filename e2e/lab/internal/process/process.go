// Package process keeps programs running for as long as the lab lives, and no
// longer.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second

	// A probe runs often until it passes, so that tests do not wait for it.
	startupProbePeriod = 100 * time.Millisecond
	steadyProbePeriod  = 3 * time.Second
	failureThreshold   = 3
)

// Spec says what to keep running.
type Spec struct {
	// LogFile gets the output of every run. PIDFile exists during a run.
	LogFile, PIDFile string
	// Command makes each run's command. After an error it is asked again.
	Command func(context.Context) (*exec.Cmd, error)
	// Probe tells whether the program is ready. Nil means whenever it runs.
	Probe func(context.Context) bool
	// Once keeps the program down after a run that has succeeded.
	Once bool
	// Held keeps the program down while it is true. It may be nil.
	Held func() bool
	// Changed is called after Status has changed. It may be nil.
	Changed func()
}

// Status is where a Process stands.
type Status struct {
	// PID is zero while the program is down.
	PID   int
	Ready bool
	// Runs counts the starts, the last of which was at Started.
	Runs    int32
	Started time.Time
	// Crashes counts the runs in a row that ended soon, and not by a signal.
	Crashes int
	// Problem says why the program is down.
	Problem string
	// Succeeded is true once a program that runs Once has.
	Succeeded bool
}

// Process is a program that is started again whenever it ends.
type Process struct {
	spec   Spec
	cancel context.CancelFunc
	done   chan struct{}

	mu          sync.Mutex
	status      Status
	group       *group
	terminating bool
}

// Start runs the program until ctx ends, and then kills it.
func Start(ctx context.Context, spec Spec) *Process {
	ctx, cancel := context.WithCancel(ctx)
	p := &Process{spec: spec, cancel: cancel, done: make(chan struct{}), status: Status{Problem: "not started yet"}}
	go p.supervise(ctx)
	return p
}

// Status returns where the process stands now.
func (p *Process) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

// LogFile returns the path of the program's output.
func (p *Process) LogFile() string { return p.spec.LogFile }

// Done is closed once the program is gone for good.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal signals the current run.
func (p *Process) Signal(signal os.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group == nil {
		return fmt.Errorf("%s is not running: %s", filepath.Base(p.spec.LogFile), p.status.Problem)
	}
	return p.group.main.Signal(signal)
}

// Kill ends the current run, if there is one, and returns once it is gone.
func (p *Process) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		p.group.kill()
		p.status.PID, p.status.Ready = 0, false
	}
}

// Terminate asks the program to end for good, and kills it after grace. It
// returns at once; see Done.
func (p *Process) Terminate(grace time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminating {
		return
	}
	p.terminating = true
	if p.group == nil || p.group.main.Signal(syscall.SIGTERM) != nil {
		grace = 0
	}
	time.AfterFunc(grace, p.cancel)
}

var errHeld = errors.New("held down")

// exitError is the end of a run. Even a clean exit is not what was wanted.
type exitError struct{ *os.ProcessState }

func (e *exitError) Error() string { return "the process ended: " + e.String() }

func (p *Process) supervise(ctx context.Context) {
	defer close(p.done)
	defer p.cancel()
	for {
		err := p.run(ctx)
		var exit *exitError
		crashes, last := 0, false
		succeeded := p.spec.Once && errors.As(err, &exit) && exit.Success()
		p.update(func(s *Status) {
			if errors.As(err, &exit) && exit.Exited() && time.Since(s.Started) < maxBackoff {
				crashes = s.Crashes + 1
			}
			s.PID, s.Ready, s.Crashes, s.Problem = 0, false, crashes, err.Error()
			p.group, last, s.Succeeded = nil, p.terminating, succeeded
		})
		if last {
			return
		}
		if succeeded {
			<-ctx.Done()
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(minBackoff<<min(crashes, 10), maxBackoff)):
		}
	}
}

// run runs the program once, and returns why it does not run now.
func (p *Process) run(ctx context.Context) error {
	if p.held() {
		return errHeld
	}
	cmd, err := p.spec.Command(ctx)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(p.spec.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log

	var g *group
	p.update(func(s *Status) {
		// Under the lock, so that a hold followed by Kill misses no run.
		if p.held() || p.terminating {
			err = errHeld
		} else if g, err = startGroup(cmd); err == nil {
			p.group = g
			*s = Status{PID: g.main.Pid, Ready: p.spec.Probe == nil, Runs: s.Runs + 1, Crashes: s.Crashes, Started: time.Now()}
		}
	})
	if err != nil {
		return err
	}
	defer g.kill()
	if err := os.WriteFile(p.spec.PIDFile, []byte(strconv.Itoa(g.main.Pid)+"\n"), 0o644); err != nil {
		return err
	}
	defer os.Remove(p.spec.PIDFile)

	if p.spec.Probe != nil {
		probing, stop := context.WithCancel(ctx)
		defer stop()
		go p.probe(probing, g.main.Pid)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-g.exited:
		err := &exitError{cmd.ProcessState}
		fmt.Fprintln(log, "lab:", err)
		return err
	}
}

func (p *Process) probe(ctx context.Context, pid int) {
	for failures := failureThreshold; ; {
		period := steadyProbePeriod
		if p.spec.Probe(ctx) {
			failures = 0
		} else {
			failures++
			period = startupProbePeriod
		}
		p.update(func(s *Status) {
			if s.PID == pid {
				s.Ready = failures < failureThreshold
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
	}
}

func (p *Process) held() bool { return p.spec.Held != nil && p.spec.Held() }

func (p *Process) update(change func(*Status)) {
	p.mu.Lock()
	before := p.status
	change(&p.status)
	changed := before != p.status
	p.mu.Unlock()
	if changed && p.spec.Changed != nil {
		p.spec.Changed()
	}
}
