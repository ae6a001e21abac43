package dashboard

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/window"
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
	windows []*window.Window

	// expires is when a maintenance window opens or closes, which no watch shows. It may be zero.
	expires time.Time
}

func newSnapshot(fresh context.Context, m *fleet.Model, health healthView, costs json.RawMessage) *snapshot {
	s := &snapshot{fresh: fresh, model: m}

	spokes := m.Catalog.Spokes()
	for _, object := range m.Catalog.WindowsOf(spokes) {
		s.windows = append(s.windows, window.New(object))
	}
	s.expires = nextWindowChange(s.windows, spokes, time.Now())

	clusters, rows := make([]clusterView, len(spokes)), make(map[string]int, len(spokes))
	for i, spoke := range spokes {
		clusters[i], rows[spoke.Name] = clusterView{Name: spoke.Name, Labels: spoke.Labels, Versions: spoke.Status.Versions, Offline: offlineCause(spoke)}, i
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

// offlineCause returns nil for a cluster that is connected.
func offlineCause(spoke *hubv1.Spoke) *hubv1.Cause {
	switch c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); {
	case c == nil:
		return &notObserved
	case c.Status != metav1.ConditionTrue:
		return &hubv1.Cause{Reason: c.Reason, Message: c.Message}
	default:
		return nil
	}
}

func encode[T any](view T) json.RawMessage {
	data, _ := json.Marshal(view) // No view has a value that JSON lacks.
	return data
}
