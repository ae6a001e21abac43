package task

import (
	"math"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheDelayDoublesUpToItsMaximum(t *testing.T) {
	g, b := NewWithT(t), Backoff[time.Duration]{First: 5 * time.Second, Max: 10 * time.Minute}
	for failures, want := range map[int32]time.Duration{1: 5 * time.Second, 2: 10 * time.Second, 7: 320 * time.Second, 8: b.Max, 40: b.Max, math.MaxInt32: b.Max} {
		g.Expect(b.Delay(failures)).To(Equal(want), "after %d failures", failures)
	}
}

func TestANewVersionStartsTheBackoffAgain(t *testing.T) {
	g, b, now := NewWithT(t), Backoff[time.Duration]{First: time.Second, Max: time.Minute}, time.Unix(0, 0)
	var r Retry
	for range 3 {
		r.Fail("a", b, now)
	}
	g.Expect(r).To(Equal(Retry{"a", 3, now.Add(4 * time.Second)}))
	r.Fail("b", b, now)
	g.Expect(r).To(Equal(Retry{"b", 1, now.Add(time.Second)}))
}
