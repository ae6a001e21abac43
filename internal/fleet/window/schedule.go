package window

import (
	"fmt"
	"sync"
	"time"
	_ "time/tzdata" // The hub's image has no time zones, and every replica must have the same.

	"github.com/robfig/cron/v3"
)

// schedule is a window's opening hours in one time zone.
type schedule struct {
	// cron is evaluated on wall-clock times that are written as UTC. In a real zone, the
	// library skips a time that daylight saving leaves out, and repeats one that it repeats.
	cron     cron.Schedule
	duration time.Duration
	zone     *time.Location

	// The last answer of at holds from askedAt until its Until.
	mu      sync.Mutex
	askedAt time.Time
	answer  State
}

func newSchedule(spec string, duration time.Duration, zone string) (*schedule, error) {
	parsed, err := cron.ParseStandard("TZ=UTC " + spec)
	if err != nil {
		return nil, fmt.Errorf("spec.schedule: %w", err)
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return nil, fmt.Errorf("timeZone: %w", err)
	}
	// A leap day is the rarest date that a schedule can name.
	if parsed.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("spec.schedule: %q names a day that does not exist", spec)
	}
	return &schedule{cron: parsed, duration: duration, zone: location}, nil
}

// at says whether the window is open, and until when that holds at least.
func (s *schedule) at(now time.Time) State {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Before(s.askedAt) || !now.Before(s.answer.Until) {
		s.askedAt, s.answer = now, s.compute(now)
	}
	return s.answer
}

func (s *schedule) compute(now time.Time) State {
	opens := s.opensAfter(now.Add(-s.duration))
	if opens.After(now) {
		return State{Closed: true, Until: opens}
	}
	return State{Until: opens.Add(s.duration)}
}

// opensAfter returns the first opening that is later than t.
func (s *schedule) opensAfter(t time.Time) time.Time {
	for wall := s.cron.Next(wallClock(t.In(s.zone))); !wall.IsZero(); wall = s.cron.Next(wall) {
		if opens := firstShown(wall, s.zone); opens.After(t) {
			return opens
		}
	}
	return t.AddDate(4, 0, 0) // The library looks no further ahead.
}

// wallClock returns what a clock shows at t, written as UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

// firstShown returns the first moment at which a zone's clocks show a time, or jump past it.
func firstShown(wall time.Time, zone *time.Location) time.Time {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
	began, ends := t.ZoneBounds()
	switch shown := wallClock(t); {
	case shown.After(wall):
		return began
	case shown.Before(wall):
		return ends
	}
	_, earlierOffset := began.Add(-time.Second).In(zone).Zone()
	if earlier := wall.Add(-time.Duration(earlierOffset) * time.Second); earlier.Before(began) {
		return earlier.In(zone)
	}
	return t
}
