package gateway

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestOnlyTheSameTwoProcessesProlongAContest(t *testing.T) {
	g, start := NewWithT(t), time.Now()
	c := &contests{bySpoke: map[string]contest{}}
	g.Expect(c.lasted("edge", "first", "second", start)).To(BeZero())
	c.settle("edge", "first")
	g.Expect(c.lasted("edge", "first", "second", start.Add(time.Minute))).To(Equal(time.Minute))
	g.Expect(c.lasted("edge", "second", "third", start.Add(time.Hour))).To(BeZero(), "a later restart")
	c.settle("edge", "third")
	g.Expect(c.bySpoke).To(BeEmpty())
}
