// Package window says when MaintenanceWindows let a cluster change. It reads no clock.
package window

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

// Window is a compiled MaintenanceWindow.
type Window struct {
	object   *hubv1.MaintenanceWindow
	selector labels.Selector

	mu     sync.Mutex
	byZone map[hubv1.TimeZone]entry
}

// entry is one window of one cluster. An invalid one has no schedule, and never opens.
type entry struct {
	name     string
	schedule *schedule
	err      error
}

// New compiles a MaintenanceWindow. One whose selector is invalid selects every cluster,
// since a guard that cannot do its job must not let changes through.
func New(object *hubv1.MaintenanceWindow) *Window {
	selector, err := metav1.LabelSelectorAsSelector(&object.Spec.ClusterSelector)
	if err != nil {
		selector = labels.Everything()
	}
	return &Window{object: object, selector: selector, byZone: map[hubv1.TimeZone]entry{}}
}

// Name returns the MaintenanceWindow's name.
func (w *Window) Name() string { return w.object.Name }

// Object returns what the Window was compiled from.
func (w *Window) Object() *hubv1.MaintenanceWindow { return w.object }

func (w *Window) in(zone hubv1.TimeZone) entry {
	w.mu.Lock()
	defer w.mu.Unlock()
	e, known := w.byZone[zone]
	if !known {
		e.name = w.object.Name
		e.schedule, e.err = newSchedule(w.object.Spec.Schedule, w.object.Spec.Duration.Duration, string(zone))
		w.byZone[zone] = e
	}
	return e
}

// Calendar has the windows of one cluster. An empty one is always open.
type Calendar []entry

// CalendarOf returns the windows that select a spoke, each in the time zone that applies.
func CalendarOf(windows []*Window, spoke *hubv1.Spoke) (c Calendar) {
	for _, w := range windows {
		if w.selector.Matches(labels.Set(spoke.Labels)) {
			c = append(c, w.in(cmp.Or(w.object.Spec.TimeZone, spoke.Spec.TimeZone)))
		}
	}
	return c
}

// State says whether a cluster may change. The zero value is open for ever.
type State struct {
	Closed bool

	// Until is when a closed calendar opens, and the earliest that an open one closes. It is
	// zero if that never happens.
	Until time.Time
}

// At returns the state at a moment.
func (c Calendar) At(now time.Time) State {
	return c.combine(func(s *schedule) State { return s.at(now) })
}

func (c Calendar) combine(stateOf func(*schedule) State) State {
	all := State{Closed: len(c) > 0}
	for _, e := range c {
		if e.schedule == nil {
			continue
		}
		switch one := stateOf(e.schedule); {
		case !one.Closed && (all.Closed || one.Until.After(all.Until)):
			all = one
		case one.Closed && all.Closed && (all.Until.IsZero() || one.Until.Before(all.Until)):
			all = one
		}
	}
	return all
}

// OpenFor returns how long the calendar was open between two moments, but at most limit.
func (c Calendar) OpenFor(from, to time.Time, limit time.Duration) (open time.Duration) {
	for from.Before(to) && open < limit {
		state := c.combine(func(s *schedule) State { return s.compute(from) })
		if state.Until.IsZero() || state.Until.After(to) {
			state.Until = to
		}
		if !state.Closed {
			open += state.Until.Sub(from)
		}
		from = state.Until
	}
	return min(open, limit)
}

// Cause says what a cluster waits for, given the closed state of its calendar.
func (c Calendar) Cause(closed State) hubv1.Cause {
	if closed.Until.IsZero() {
		return hubv1.Cause{Reason: reasons.InvalidWindow, Message: fmt.Sprintf("its MaintenanceWindow %s never opens: %v", c[0].name, c[0].err)}
	}
	return hubv1.Cause{Reason: reasons.AwaitingWindow, Message: "its next maintenance window opens at " + closed.Until.Format(time.RFC3339)}
}
