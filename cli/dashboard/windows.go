package dashboard

import (
	"cmp"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/window"
)

// maintenanceOf returns nil for a cluster that no MaintenanceWindow selects.
func (s *snapshot) maintenanceOf(spoke *hubv1.Spoke) *maintenanceView {
	state := window.CalendarOf(s.windows, spoke).At(time.Now())
	view := &maintenanceView{Closed: state.Closed, Until: state.Until}
	for _, w := range s.windows {
		if spec := w.Object().Spec; len(window.CalendarOf([]*window.Window{w}, spoke)) > 0 {
			view.Windows = append(view.Windows, windowView{w.Name(), spec.Schedule, spec.Duration, cmp.Or(spec.TimeZone, spoke.Spec.TimeZone, "UTC")})
		}
	}
	if len(view.Windows) == 0 {
		return nil
	}
	return view
}

// nextWindowChange returns when a window of these clusters next opens or closes, or the zero time.
func nextWindowChange(windows []*window.Window, spokes []*hubv1.Spoke, now time.Time) (next time.Time) {
	for _, spoke := range spokes {
		if until := window.CalendarOf(windows, spoke).At(now).Until; !until.IsZero() && (next.IsZero() || until.Before(next)) {
			next = until
		}
	}
	return next
}
