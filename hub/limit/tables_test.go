package limit

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestRecentForgetsTheLeastRecent(t *testing.T) {
	g, made := NewWithT(t), 0
	recent := NewRecent[int](func() int { made++; return made })
	for key := range remembered + 1 {
		recent.For(key)
		g.Expect(recent.For(0)).To(Equal(1))
	}
	g.Expect(recent.values.Len()).To(Equal(remembered))
	g.Expect(recent.For(1)).To(Equal(remembered + 2))
}

func TestCountsAreForEachCallerAndLeaveNothingBehind(t *testing.T) {
	g, counts := NewWithT(t), Counts{}
	release, ok := counts.Take("a", 1)
	g.Expect(ok).To(BeTrue())
	_, ok = counts.Take("a", 1)
	g.Expect(ok).To(BeFalse())
	releaseOther, ok := counts.Take("b", 1)
	g.Expect(ok).To(BeTrue())

	release()
	release()
	releaseOther()
	g.Expect(counts.held).To(BeEmpty())
}
