package node

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/host"
)

func TestOnlyANewSpecWakesTheTasks(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*spokev1.NodeState)
		wakes  bool
	}{
		"a new status":            {change: func(s *spokev1.NodeState) { s.Status.ObservedGeneration = 1 }},
		"a new generation":        {change: func(s *spokev1.NodeState) { s.Generation++ }, wakes: true},
		"a new NodeState":         {change: func(s *spokev1.NodeState) { s.UID = "second" }, wakes: true},
		"a spec from etcd's past": {change: func(s *spokev1.NodeState) { s.Spec.StartingUp = true }, wakes: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			id, err := loadIdentity(host.Root(t.TempDir()))
			g.Expect(err).NotTo(HaveOccurred())
			w := &worker{wake: wake.New()}
			a := &agent{identity: id, reported: wake.New(), workers: []*worker{w}}
			first := &spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{UID: "first", Generation: 1}}
			a.stateChanged(first)
			g.Expect(w.wake).To(Receive())

			next := first.DeepCopy()
			tc.change(next)
			a.stateChanged(next)
			g.Expect(a.current().state).To(BeIdenticalTo(next))
			if tc.wakes {
				g.Expect(w.wake).To(Receive())
			} else {
				g.Expect(w.wake).NotTo(Receive())
				g.Expect(a.reported).To(Receive(), "a status that lost a conflict, or was overwritten, is written again")
			}
		})
	}
}
