package driver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

var retryBackoff = task.Backoff[time.Duration]{First: 5 * time.Second, Max: 10 * time.Minute}

// Request is what TuneD should keep in effect. It undoes everything else.
type Request struct {
	BootID   string          `json:"bootID"`
	Sections []tuned.Section `json:"sections"`
}

// Level says what a finding means for the node.
type Level string

// The levels of a finding.
const (
	// Note is a warning, or an error in a section that only stock profiles have.
	Note Level = "note"
	// Reboot is a setting that takes effect at the next boot.
	Reboot Level = "reboot"
	// Failure is a user's setting that is not in effect, or is not undone.
	Failure Level = "failure"
)

// Finding is something that TuneD logged, or found when it verified its work.
type Finding struct {
	Plugin  string `json:"plugin"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
}

// Status is the state of a request.
type Status struct {
	// Busy is true until TuneD first answers.
	Busy bool

	// Err says why TuneD does not run.
	Err      error
	Findings []Finding

	Events
}

// Events are what TuneD has done since the last Sync.
type Events struct {
	// Repairs are the changes by hand that were set back.
	Repairs []string

	// Originals are the values that TuneD wrote to the files of ShareOriginals.
	Originals map[string]string

	// StateLost says that TuneD has lost the originals of its earlier changes.
	StateLost bool
}

// Undone reports whether a request without sections has been met.
func (s Status) Undone() bool { return !s.Busy && s.Err == nil && len(s.failedPlugins()) == 0 }

func (s Status) failedPlugins() []string {
	var plugins []string
	for _, finding := range s.Findings {
		if finding.Level == Failure {
			plugins = append(plugins, finding.Plugin)
		}
	}
	return plugins
}

// result is the driver's last output. A new agent reports it until its own driver has answered, so that a
// restart does not change the node's status.
type result struct {
	Request  string    `json:"request"`
	Findings []Finding `json:"findings,omitempty"`
}

// session is one driver's work on one request.
type session struct {
	request string
	status  Status

	// answered is zero until this driver has answered or ended.
	answered time.Time
	// attempt counts the drivers that have been started for the request.
	attempt int32

	stop, done chan struct{}
}

// Sync has TuneD work towards a request, and says how far it is.
func (t *TuneD) Sync(ctx context.Context, request Request, wake func()) Status {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	previous := t.session
	next := &session{request: host.Digest(request), status: Status{Busy: true}, attempt: 1}
	if t.result.Request != next.request {
		t.result = result{}
	}
	// A stored result implies that the driver's record exists, so remove it before starting a driver that
	// may delete that record.
	unsaved := t.results.Save(t.result)
	switch {
	case previous == nil:
		if t.result.Request != "" {
			next.status = Status{Findings: t.result.Findings}
		}
		t.start(ctx, next, input{Request: &request}, wake)
	case previous.request != next.request:
		t.start(ctx, next, input{Request: &request}, wake)
	case previous.wantsRetry():
		next.status, next.attempt = previous.status, previous.attempt+1
		t.start(ctx, next, input{Request: &request, Retry: previous.status.failedPlugins()}, wake)
	}

	status := t.session.status
	status.Err = cmp.Or(status.Err, unsaved)
	status.Events, t.events = t.events, Events{Originals: map[string]string{}}
	return status
}

func (s *session) wantsRetry() bool {
	failed := s.status.Err != nil || len(s.status.failedPlugins()) > 0
	return failed && !s.answered.IsZero() && time.Since(s.answered) >= retryBackoff.Delay(s.attempt)
}

// start replaces the session. The new driver starts once the old one has ended.
func (t *TuneD) start(ctx context.Context, s *session, in input, wake func()) {
	slog.DebugContext(ctx, "Starting TuneD", "sections", len(in.Request.Sections), "attempt", s.attempt, "retriedPlugins", in.Retry)
	previous := t.session
	t.session, s.stop, s.done = s, make(chan struct{}), make(chan struct{})
	update := func(change func()) {
		t.mutex.Lock()
		change()
		s.status.Busy, s.answered = false, time.Now()
		t.mutex.Unlock()
		wake()
	}

	go func() {
		defer close(s.done)
		if previous != nil {
			close(previous.stop)
			<-previous.done
		}
		select {
		case <-s.stop:
			return // A later request has replaced this one.
		default:
		}
		t.mutex.Lock()
		in.ExpectState = t.expectState
		t.mutex.Unlock()
		err := t.run(ctx, in, s.stop, func(out output) {
			update(func() {
				if t.expectState = len(in.Request.Sections) > 0; t.expectState && t.session == s {
					t.result = result{Request: s.request, Findings: out.Findings}
				}
				s.status = Status{Findings: out.Findings}
				t.events.StateLost = t.events.StateLost || out.StateLost
				t.events.Repairs = append(t.events.Repairs, out.Repairs...)
				maps.Copy(t.events.Originals, out.Originals)
			})
		})
		if err == nil && len(in.Request.Sections) > 0 {
			err = errors.New("TuneD ended")
		}
		if err != nil && ctx.Err() == nil {
			update(func() { s.status.Err = err })
		}
	}()
}
