// Package market holds what buyers, providers and the hub agree on: how amounts
// and prices are counted, how a request is cut from an offer, and how
// credentials are sealed.
package market

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The resources that every node has.
const (
	CPU     = string(corev1.ResourceCPU)
	Memory  = string(corev1.ResourceMemory)
	Pods    = string(corev1.ResourcePods)
	Storage = string(corev1.ResourceEphemeralStorage)
)

// MaxAmount is a pebibyte. It keeps the sum over a cluster's nodes within an
// int64.
const MaxAmount = 1 << 50

// Amounts are resources by name: cpu in thousandths, and all else in whole units.
type Amounts = map[string]int64

// Amount returns a quantity as a number from 0 to MaxAmount, rounded up.
func Amount(name string, quantity resource.Quantity) int64 {
	scale, limit := resource.Scale(0), int64(MaxAmount)
	if name == CPU {
		scale, limit = resource.Milli, MaxAmount/1000
	}
	if quantity.CmpInt64(limit) > 0 {
		return MaxAmount
	}
	return max(0, quantity.ScaledValue(scale))
}

// AmountsOf returns Amount for each of a list.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		amounts[string(name)] = Amount(string(name), quantity)
	}
	return amounts
}

// Add adds amounts to a sum, up to MaxAmount.
func Add(sum, amounts Amounts) {
	for name, amount := range amounts {
		sum[name] = min(sum[name]+amount, MaxAmount)
	}
}

// Quantity is the inverse of Amount.
func Quantity(name string, amount int64) resource.Quantity {
	switch {
	case name == CPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%1024 == 0 && amount%1000_000 != 0, amount%(1<<20) == 0:
		if name == Memory || name == Storage || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
			return *resource.NewQuantity(amount, resource.BinarySI)
		}
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

// List is the inverse of AmountsOf.
func List(amounts Amounts) corev1.ResourceList {
	if len(amounts) == 0 {
		return nil
	}
	list := make(corev1.ResourceList, len(amounts))
	for name, amount := range amounts {
		list[corev1.ResourceName(name)] = Quantity(name, amount)
	}
	return list
}

// Format returns an amount as people write it.
func Format(name string, amount int64) string {
	quantity := Quantity(name, amount)
	return quantity.String()
}

// Describe returns the cpu and memory of amounts, for a message.
func Describe(amounts Amounts) string {
	return fmt.Sprintf("%s CPU and %s of memory", Format(CPU, amounts[CPU]), Format(Memory, amounts[Memory]))
}

// Names returns the names in order.
func Names(amounts Amounts) []string { return slices.Sorted(maps.Keys(amounts)) }

// CheckAmounts returns an error unless another cluster's amounts are at most
// limit in number, and safe to store and to count with.
func CheckAmounts(amounts Amounts, limit int) error {
	if len(amounts) > limit {
		return fmt.Errorf("at most %d resources may be named", limit)
	}
	for name, amount := range amounts {
		if len(validation.IsQualifiedName(name)) > 0 {
			return fmt.Errorf("%.100q is not a resource's name", name)
		}
		if amount < 0 || amount > MaxAmount {
			return fmt.Errorf("the amount of %s is out of range", name)
		}
	}
	return nil
}

// Covers reports whether there is at least as much as is wanted of each resource.
func Covers(have, wanted Amounts) bool {
	return !slices.ContainsFunc(Names(wanted), func(name string) bool { return wanted[name] > have[name] })
}
