package fleet

import (
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Contents are the objects of one of a cluster's bundles, as it last reported them.
type Contents struct {
	// Total counts them, and Omitted those that the report has no room for.
	Total   int `json:"total"`
	Omitted int `json:"omitted,omitempty"`

	// Objects begins with those that are not ready.
	Objects []spokev1.ObjectHealth `json:"objects"`
}

// Contents returns nil for another kind, and for a bundle whose objects the report does not
// list. Like Entry, it takes a report that cannot be unpacked for an empty one.
func (m *Model) Contents(cluster string, key kinds.Key) *Contents {
	if kind := kinds.Named(key.Kind); kind == nil || !kind.IsBundle {
		return nil
	}
	all, _ := report.Contents(m.Report(cluster))
	reported := all[key]
	if reported == nil {
		return nil
	}
	listed := len(reported.GetObjects())
	total := max(int(reported.GetTotal()), listed)
	contents := &Contents{Total: total, Omitted: total - listed, Objects: make([]spokev1.ObjectHealth, listed)}
	for i, o := range reported.GetObjects() {
		contents.Objects[i] = spokev1.ObjectHealth{Object: o.GetObject(), State: objectState(o.GetState()), Message: o.GetMessage()}
	}
	return contents
}

func objectState(state linkv1.State) spokev1.State {
	switch state {
	case linkv1.State_STATE_READY:
		return spokev1.StateReady
	case linkv1.State_STATE_FAILED:
		return spokev1.StateFailed
	default:
		return spokev1.StateProgressing
	}
}
