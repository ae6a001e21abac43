// Package savings adds up what Recommendations free, alike for a rule, a fleet
// and the CLI.
package savings

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Units of memory and storage.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

// Amounts are resources as numbers. A negative one is needed, not freed.
type Amounts struct {
	Millicores, MemoryBytes, StorageBytes, LoadBalancers int64
}

// Of reads a list's cpu, memory, storage and services.loadbalancers.
func Of(list corev1.ResourceList) Amounts {
	return Amounts{
		Millicores:    list.Cpu().MilliValue(),
		MemoryBytes:   list.Memory().Value(),
		StorageBytes:  list.Storage().Value(),
		LoadBalancers: list.Name(corev1.ResourceServicesLoadBalancers, resource.DecimalSI).Value(),
	}
}

// List is the inverse of Of. It leaves out what is zero, and may be nil.
func (a Amounts) List() corev1.ResourceList {
	if a == (Amounts{}) {
		return nil
	}
	list := corev1.ResourceList{}
	for name, q := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU:                   resource.NewMilliQuantity(a.Millicores, resource.DecimalSI),
		corev1.ResourceMemory:                resource.NewQuantity(a.MemoryBytes, resource.BinarySI),
		corev1.ResourceStorage:               resource.NewQuantity(a.StorageBytes, resource.BinarySI),
		corev1.ResourceServicesLoadBalancers: resource.NewQuantity(a.LoadBalancers, resource.DecimalSI),
	} {
		if !q.IsZero() {
			list[name] = *q
		}
	}
	return list
}

// Plus returns the sum, which stops at the ends of the range.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{add(a.Millicores, b.Millicores), add(a.MemoryBytes, b.MemoryBytes), add(a.StorageBytes, b.StorageBytes), add(a.LoadBalancers, b.LoadBalancers)}
}

// Minus returns the difference.
func (a Amounts) Minus(b Amounts) Amounts { return a.Plus(b.Times(-1)) }

// Times returns n times as much.
func (a Amounts) Times(n int64) Amounts {
	return Amounts{a.Millicores * n, a.MemoryBytes * n, a.StorageBytes * n, a.LoadBalancers * n}
}

// Positive returns the amounts that are above zero.
func (a Amounts) Positive() Amounts {
	return Amounts{max(a.Millicores, 0), max(a.MemoryBytes, 0), max(a.StorageBytes, 0), max(a.LoadBalancers, 0)}
}

// Rounded returns the memory and storage in whole MiB, which a quantity prints with a unit.
func (a Amounts) Rounded() Amounts {
	whole := func(bytes int64) int64 { return int64(math.Round(float64(bytes)/MiB)) * MiB }
	a.MemoryBytes, a.StorageBytes = whole(a.MemoryBytes), whole(a.StorageBytes)
	return a
}

// Cores returns the CPU in cores.
func (a Amounts) Cores() float64 { return float64(a.Millicores) / 1000 }

// Prices are what a core, a GiB of memory or storage, and a load balancer cost
// in some period.
type Prices struct {
	Core, MemoryGiB, StorageGiB, LoadBalancer float64
}

// weights rank savings of different resources, roughly as clouds price them.
var weights = Prices{Core: 1, MemoryGiB: 1.0 / 8, StorageGiB: 1.0 / 256, LoadBalancer: 1}

// Worth returns what the amounts cost.
func (a Amounts) Worth(p Prices) float64 {
	return a.Cores()*p.Core + float64(a.MemoryBytes)/GiB*p.MemoryGiB + float64(a.StorageBytes)/GiB*p.StorageGiB + float64(a.LoadBalancers)*p.LoadBalancer
}

// Compare puts the larger saving first.
func Compare(a, b Amounts) int { return cmp.Compare(b.Worth(weights), a.Worth(weights)) }

func add(a, b int64) int64 {
	switch {
	case b > 0 && a > math.MaxInt64-b:
		return math.MaxInt64
	case b < 0 && a < math.MinInt64-b:
		return math.MinInt64
	}
	return a + b
}
