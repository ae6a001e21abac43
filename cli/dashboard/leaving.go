package dashboard

import (
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/pick"
	"github.com/hubward/hubward/internal/fleet/placement"
)

// leavingPlace is a cluster that has a policy's object, and is no longer selected or picked.
type leavingPlace struct {
	fleet.Place

	why string
}

func (c column) findLeaving(m *fleet.Model) (leaving []leavingPlace) {
	placed, id := make(map[string]bool, len(c.places)), c.Key.ID()
	for _, p := range c.places {
		placed[p.Cluster] = placed[p.Cluster] || p.Key == c.Key
	}
	for _, spoke := range m.Catalog.Spokes() {
		reported := m.Unpacked(spoke.Name)
		if placed[spoke.Name] || !reported.Observed(id).Exists {
			continue
		}
		decision, state := m.Catalog.Explain(c.Key, spoke, reported.Observed(id)), health.Waiting
		if decision.Action == placement.Withdraw {
			if state = health.Progressing; offlineCause(spoke) != nil {
				state = health.Unreachable
			}
		}
		p := fleet.Place{Target: placement.Target{Cluster: spoke.Name, Spoke: spoke, Key: c.Key}, Entry: reported.Entries.Get(id)}
		p.State = m.Shown(state)
		leaving = append(leaving, leavingPlace{p, c.whyLeaving(spoke.Name, decision)})
	}
	return leaving
}

func (c column) whyLeaving(cluster string, decision placement.Decision) string {
	switch moved := c.LeavingOf(cluster); {
	case c.Object.GetPolicyStatus().HeldWithdrawal != nil && decision.Action != placement.Withdraw:
		return "The policy no longer selects this cluster, but the brake holds the withdrawal, so the cluster keeps it."
	case decision.Window != nil:
		return "The policy is withdrawn from this cluster later, because " + decision.Window.Message + "."
	case moved != nil:
		return "The cluster is no longer picked: " + pick.DescribeLeaving(*moved) + "."
	case decision.Action == placement.Withdraw:
		return "The object is being withdrawn, because " + decision.Why + "."
	default:
		return "The cluster keeps the object, because " + decision.Why + "."
	}
}
