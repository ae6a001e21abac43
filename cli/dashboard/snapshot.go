package dashboard

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
)

// snapshot is the fleet at one moment. It is never modified.
type snapshot struct {
	// sections are the page's data, by name, as JSON.
	sections map[string]json.RawMessage

	// fresh is cancelled once the hub has changed.
	fresh context.Context

	// model is here for its reports. Its Catalog changes with the next snapshot.
	model   *fleet.Model
	columns []column
}

func newSnapshot(fresh context.Context, m *fleet.Model, health healthView, costs json.RawMessage) *snapshot {
	s := &snapshot{fresh: fresh, model: m}

	spokes := m.Catalog.Spokes()
	clusters, rows := make([]clusterView, len(spokes)), make(map[string]int, len(spokes))
	for i, spoke := range spokes {
		clusters[i], rows[spoke.Name] = viewCluster(spoke), i
		if m.Hub.Stopped() {
			clusters[i].Offline = nil // The page shows no connection at all.
		}
	}

	policies, saved := []policyView{}, []savingsView{}
	for _, policy := range m.SortedPolicies() {
		c := newColumn(m, policy)
		s.columns, policies = append(s.columns, c), append(policies, c.view(rows, m.Hub.Stopped()))
		if _, recommends := c.Object.(*hubv1.RecommendationPolicy); recommends {
			saved = append(saved, c.savings())
		}
	}
	s.sections = map[string]json.RawMessage{
		"health":    encode(health),
		"clusters":  encode(clusters),
		"policies":  encode(policies),
		"savings":   encode(saved),
		"offers":    encode(m.Offers()),
		"contracts": encode(viewContracts(m.Contracts)),
		"costs":     costs,
	}
	return s
}

func viewCluster(spoke *hubv1.Spoke) clusterView {
	view := clusterView{Name: spoke.Name, Labels: spoke.Labels, Versions: spoke.Status.Versions}
	if c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); c == nil {
		view.Offline = &notObserved
	} else if c.Status != metav1.ConditionTrue {
		view.Offline = &hubv1.Cause{Reason: c.Reason, Message: c.Message}
	}
	return view
}

func encode[T any](view T) json.RawMessage {
	data, _ := json.Marshal(view) // No view has a value that JSON lacks.
	return data
}
