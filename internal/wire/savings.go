package wire

import (
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Savings returns savings as the wire carries them. Both may be nil.
func Savings(savings *spokev1.Savings) *linkv1.Savings {
	if savings == nil {
		return nil
	}
	return &linkv1.Savings{Millicores: savings.CPU.MilliValue()}
}

// BoundSavings returns a copy of what a spoke claims that is bounded in size, and
// safe to sum and to print. Both may be nil.
func BoundSavings(claimed *linkv1.Savings) *linkv1.Savings {
	if claimed == nil {
		return nil
	}
	return &linkv1.Savings{Millicores: min(max(claimed.GetMillicores(), 0), 1<<40)}
}
