package provider

import (
	"io"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestAClusterIsLostAfterAMinuteWithNoAnswer(t *testing.T) {
	g, start := NewWithT(t), time.Now()
	var lost error
	w := &watchdog{lost: func(err error) { lost = err }}
	w.observe(io.EOF, start)
	w.observe(nil, start.Add(30*time.Second))
	w.observe(io.EOF, start.Add(2*time.Minute))
	g.Expect(lost).To(Succeed())
	w.observe(io.EOF, start.Add(4*time.Minute))
	g.Expect(lost).To(MatchError(io.EOF))
}
