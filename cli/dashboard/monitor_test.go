package dashboard

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/cli/liveness"
)

func TestTheMonitorReportsOnlyChanges(t *testing.T) {
	g, start, changes := NewWithT(t), time.Now(), 0
	m := &monitor{changed: func() { changes++ }}
	running, stopped := liveness.Status{Running: metav1.ConditionTrue}, liveness.Status{Running: metav1.ConditionFalse}

	m.record(running, nil, start)
	m.record(running, nil, start.Add(time.Second))
	g.Expect(changes).To(Equal(1))
	m.record(stopped, nil, start.Add(time.Minute))
	m.record(liveness.Status{}, context.DeadlineExceeded, start.Add(time.Hour))
	g.Expect(m.state()).To(Equal(checkResult{err: context.DeadlineExceeded, answeredAt: start.Add(time.Minute), hub: stopped}))
	g.Expect(changes).To(Equal(3))
}
