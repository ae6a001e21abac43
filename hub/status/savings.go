package status

import (
	"k8s.io/apimachinery/pkg/api/resource"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// savings sums up a policy's clusters.
type savings struct {
	reported   bool
	millicores int64
}

// add counts a selected cluster. reported is nil if it has said nothing about
// this revision, and for the other kinds of policy.
func (s *savings) add(_ string, reported *linkv1.Savings) {
	s.reported = s.reported || reported != nil
	s.millicores += reported.GetMillicores()
}

// total returns nil if no cluster has reported any.
func (s *savings) total() *hubv1.Savings {
	if !s.reported {
		return nil
	}
	return &hubv1.Savings{CPU: *resource.NewMilliQuantity(s.millicores, resource.DecimalSI)}
}
