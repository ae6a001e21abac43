package dashboard

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// snapshot is the fleet at one moment. It is never modified.
type snapshot struct {
	// sections are the page's data, by name, as JSON.
	sections map[string]json.RawMessage

	// outdated is closed once the hub has changed.
	outdated <-chan struct{}

	columns []column
	reports map[string]unpackedReport
}

func newSnapshot(f *fleet, health healthView, outdated <-chan struct{}) *snapshot {
	s := &snapshot{outdated: outdated, reports: f.reports}
	spokes := f.catalog.Spokes()
	clusters, rows := make([]clusterView, len(spokes)), make(map[*hubv1.Spoke]int, len(spokes))
	for i, spoke := range spokes {
		clusters[i], rows[spoke] = viewCluster(spoke), i
		if health.NoReplica != nil {
			clusters[i].Offline = nil // The page shows no connection at all.
		}
	}

	policies, saved := []policyView{}, []savingsView{}
	for _, key := range slices.SortedFunc(slices.Values(f.catalog.Keys()), kinds.Key.Compare) {
		c := f.column(f.catalog.Policy(key))
		if health.NoReplica != nil {
			for i := range c.places {
				c.places[i].State = unknown
			}
		}
		s.columns, policies = append(s.columns, c), append(policies, c.view(rows, health.NoReplica != nil))
		if _, recommends := c.Object.(*hubv1.RecommendationPolicy); recommends {
			saved = append(saved, c.savings())
		}
	}
	s.sections = map[string]json.RawMessage{
		"health":    encode(health),
		"clusters":  encode(clusters),
		"policies":  encode(policies),
		"savings":   encode(saved),
		"offers":    encode(f.offers(spokes)),
		"contracts": encode(viewContracts(f.contracts)),
	}
	return s
}

func (s *snapshot) isOutdated() bool {
	select {
	case <-s.outdated:
		return true
	default:
		return false
	}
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
