package gateway

import (
	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// capacityOf returns what a spoke claims of its nodes, bounded in size, and safe to store and to
// count with.
func capacityOf(claimed *linkv1.Capacity) *hubv1.Capacity {
	capacity := &hubv1.Capacity{
		Nodes:       min(max(claimed.GetNodes(), 0), maxCount),
		Allocatable: market.List(validAmounts(claimed.GetAllocatable())), Free: market.List(validAmounts(claimed.GetFree())),
	}
	for _, architecture := range first(claimed.GetArchitectures(), wire.MaxArchitectures) {
		capacity.Architectures = append(capacity.Architectures, text.Line(architecture, wire.MaxWordBytes))
	}
	return capacity
}

func validAmounts(claimed market.Amounts) market.Amounts {
	valid := market.Amounts{}
	for _, name := range market.Names(claimed) {
		if len(valid) < wire.MaxResources && market.CheckAmounts(market.Amounts{name: claimed[name]}, 1) == nil {
			valid[name] = claimed[name]
		}
	}
	return valid
}
