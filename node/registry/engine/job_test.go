package engine

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestAJobWakesItsCallerOnlyWhenTheResultChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var job Job[bool]
		defer job.Stop()
		var failing atomic.Bool
		var wakes atomic.Int32
		poll := func(key string) []bool {
			result, done := job.Poll(t.Context(), key, func() { wakes.Add(1) }, func(ctx context.Context) (bool, time.Duration) {
				select {
				case <-ctx.Done():
				case <-time.After(time.Second):
				}
				return failing.Load(), time.Second
			})
			return []bool{result, done}
		}
		g := NewWithT(t)
		g.Expect(poll("a")).To(Equal([]bool{false, false}))

		time.Sleep(time.Minute)
		g.Expect(poll("a")).To(Equal([]bool{false, true}))
		g.Expect(wakes.Load()).To(BeEquivalentTo(1))

		failing.Store(true)
		time.Sleep(time.Minute)
		g.Expect(poll("a")).To(Equal([]bool{true, true}))
		g.Expect(wakes.Load()).To(BeEquivalentTo(2))

		g.Expect(poll("b")).To(Equal([]bool{false, false}), "a new key forgets the result")
	})
}
