package market

import (
	"math"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// perCPU is what comes with each CPU, of the resources that a request need not
// name. A quota must bound them, so they are bought too.
var perCPU = Amounts{Pods: 10, Storage: 2 << 30}

// RoundUp rounds an amount of a resource up to one that the offer's partition allows.
func RoundUp(offer *linkv1.Offer, name string, amount int64) int64 {
	return StepUp(amount, offer.GetPartitionMin()[name], offer.GetPartitionStep()[name])
}

// StepUp rounds amount up to least plus a whole number of steps.
func StepUp(amount, least, step int64) int64 {
	if amount <= least || step == 0 {
		return max(amount, least)
	}
	return least + (amount-least+step-1)/step*step
}

// RoundDown rounds an amount of a resource down to one that the offer's partition allows, or to zero.
func RoundDown(offer *linkv1.Offer, name string, amount int64) int64 {
	least, step := offer.GetPartitionMin()[name], offer.GetPartitionStep()[name]
	switch {
	case amount < least:
		return 0
	case step == 0:
		return amount
	default:
		return amount - (amount-least)%step
	}
}

// Cut returns what a buyer takes of an offer for a request: the request rounded
// up to the partition, with pods and storage in proportion if it names none.
func Cut(offer *linkv1.Offer, request Amounts) Amounts {
	cut := Amounts{}
	for _, named := range []Amounts{offer.GetPartitionMin(), request} {
		for name := range named {
			cut[name] = RoundUp(offer, name, request[name])
		}
	}
	available := offer.GetAvailable()
	for name, usual := range perCPU {
		if _, named := request[name]; named || available[name] == 0 {
			continue
		}
		// Where they are scarce, later buyers need their share too.
		share := float64(available[name]) * min(1, float64(cut[CPU])/float64(max(1, available[CPU])))
		amount := int64(min(math.Ceil(float64(usual)*float64(cut[CPU])/1000), share))
		if name == Storage {
			amount -= amount % (1 << 20)
		}
		cut[name] = RoundUp(offer, name, max(1, RoundDown(offer, name, amount)))
	}
	return cut
}

// SoldOut reports whether not even an offer's smallest piece is left.
func SoldOut(offer *linkv1.Offer) bool {
	available := offer.GetAvailable()
	for name, least := range offer.GetPartitionMin() {
		if available[name] < least {
			return true
		}
	}
	pods, counted := available[Pods]
	return available[CPU] == 0 || available[Memory] == 0 || (counted && pods == 0)
}
