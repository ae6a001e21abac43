package task

import "time"

// Backoff is a delay that doubles with each failure in a row, from First up to Max.
// Its unit is a time.Duration or a number of Syncs.
type Backoff[T time.Duration | int] struct{ First, Max T }

// Delay returns how long to wait after that many failures in a row.
func (b Backoff[T]) Delay(failures int32) T {
	const maxDoublings = 16 // This keeps the shift from overflowing.
	return min(b.First<<min(max(failures-1, 0), maxDoublings), b.Max)
}

// Retry counts the failures in a row of one version of an entry.
type Retry struct {
	Version  string
	Failures int32
	Due      time.Time
}

// Fail counts a failure, and sets when the next attempt is due. A new version starts again at one.
func (r *Retry) Fail(version string, b Backoff[time.Duration], now time.Time) {
	if r.Version != version {
		*r = Retry{Version: version}
	}
	r.Failures++
	r.Due = now.Add(b.Delay(r.Failures))
}
