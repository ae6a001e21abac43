// Package wake tells a goroutine that there is work, without saying what.
package wake

import (
	"context"
	"time"
)

// Signal receives after it was raised. Raising it twice is as good as once.
type Signal chan struct{}

// New returns a signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Lower forgets that it was raised, for a receiver that is about to do the work anyway.
func (s Signal) Lower() {
	select {
	case <-s:
	default:
	}
}

// Sooner returns the shorter of two delays, of which zero means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Sleep returns after a delay, or as soon as ctx ends.
func Sleep(ctx context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
}
