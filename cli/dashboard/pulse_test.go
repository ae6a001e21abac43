package dashboard

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/cli/liveness"
)

func TestPulse(t *testing.T) {
	g, start, changes := NewWithT(t), time.Now(), 0
	p := &pulse{changed: func() { changes++ }}
	running, stopped := liveness.Status{Running: metav1.ConditionTrue}, liveness.Status{Running: metav1.ConditionFalse}

	p.record(running, nil, start)
	p.record(running, nil, start.Add(time.Second))
	g.Expect(changes).To(Equal(1))
	p.record(stopped, nil, start.Add(time.Minute))
	p.record(liveness.Status{}, context.DeadlineExceeded, start.Add(time.Hour))
	g.Expect(p.state()).To(Equal(beat{err: context.DeadlineExceeded, answeredAt: start.Add(time.Minute), hub: stopped}))
	g.Expect(changes).To(Equal(3))
}
