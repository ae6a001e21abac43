package handoff

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/hubward/hubward/internal/tuned"
)

// After a failure TuneD tries again, each time after twice as long.
const (
	firstRetry = 5 * time.Second
	lastRetry  = 10 * time.Minute
)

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

// Status is where TuneD stands with a request.
type Status struct {
	// Busy is true until TuneD first answers.
	Busy bool

	// Err says why TuneD does not run.
	Err      error
	Findings []Finding

	News
}

// News is what TuneD has done since the last Sync.
type News struct {
	// Repairs are the changes by hand that were set back.
	Repairs []string

	// Beneath are the values that TuneD gave to files under Hold.
	Beneath map[string]string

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

// verdict is TuneD's last answer. A new agent repeats it until its own driver
// has answered, so that a restart does not show in the node's status.
type verdict struct {
	Request  string    `json:"request"`
	Findings []Finding `json:"findings,omitempty"`
}

// session is one driver's work on one request.
type session struct {
	request string
	status  Status

	// answered is zero until this driver has answered or ended.
	answered time.Time
	backoff  time.Duration

	stop, done chan struct{}
}

// Sync has TuneD work towards a request, and says how far it is.
func (t *TuneD) Sync(ctx context.Context, request Request, wake func()) Status {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	previous := t.session
	next := &session{request: digest(request), status: Status{Busy: true}, backoff: firstRetry}
	if t.verdict.Request != next.request {
		t.verdict = verdict{}
	}
	// A verdict on the node says that the driver's record must be there too, so it
	// goes before a driver starts that may remove that record.
	unsaved := t.verdicts.Save(t.verdict)
	switch {
	case previous == nil:
		if t.verdict.Request != "" {
			next.status = Status{Findings: t.verdict.Findings}
		}
		t.start(ctx, next, question{Request: &request}, wake)
	case previous.request != next.request:
		t.start(ctx, next, question{Request: &request}, wake)
	case previous.wantsRetry():
		next.status, next.backoff = previous.status, min(2*previous.backoff, lastRetry)
		t.start(ctx, next, question{Request: &request, Retry: previous.status.failedPlugins()}, wake)
	}

	status := t.session.status
	status.Err = cmp.Or(status.Err, unsaved)
	status.News, t.news = t.news, News{Beneath: map[string]string{}}
	return status
}

func (s *session) wantsRetry() bool {
	failed := s.status.Err != nil || len(s.status.failedPlugins()) > 0
	return failed && !s.answered.IsZero() && time.Since(s.answered) >= s.backoff
}

// start replaces the session. The new driver starts once the old one has ended.
func (t *TuneD) start(ctx context.Context, s *session, q question, wake func()) {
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
			return // a later request has overtaken this one
		default:
		}
		t.mutex.Lock()
		q.ExpectState = t.expectState
		t.mutex.Unlock()
		err := t.run(ctx, q, s.stop, func(a answer) {
			update(func() {
				if t.expectState = len(q.Request.Sections) > 0; t.expectState && t.session == s {
					t.verdict = verdict{Request: s.request, Findings: a.Findings}
				}
				s.status = Status{Findings: a.Findings}
				t.news.StateLost = t.news.StateLost || a.StateLost
				t.news.Repairs = append(t.news.Repairs, a.Repairs...)
				maps.Copy(t.news.Beneath, a.Beneath)
			})
		})
		if err == nil && len(q.Request.Sections) > 0 {
			err = errors.New("TuneD ended")
		}
		if err != nil && ctx.Err() == nil {
			update(func() { s.status.Err = err })
		}
	}()
}

func digest(request Request) string {
	data, _ := json.Marshal(request) // it holds only strings and booleans
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
