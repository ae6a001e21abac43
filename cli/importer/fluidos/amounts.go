package fluidos

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	whyNoGPU     = "Hubward counts GPUs by a resource's name, such as nvidia.com/gpu; add that to the amounts"
	whyNoStorage = "a lent namespace has no persistent volumes"
)

// largest keeps an amount in thousandths within an int64.
var largest = resource.MustParse("8P")

// takeAmount returns nil for zero, which is how FLUIDOS stores an absent amount.
func takeAmount(name corev1.ResourceName, field manifest.Field) *resource.Quantity {
	switch amount := manifest.Take[resource.Quantity](field); {
	case amount.IsZero():
	case amount.Sign() < 0 || amount.Cmp(largest) > 0:
		field.Refuse("must be a quantity from zero to %s, such as 2, 500m or 4Gi", &largest)
	case name == corev1.ResourceCPU: // The metrics server's are in billionths.
		return resource.NewMilliQuantity(amount.MilliValue(), resource.DecimalSI)
	case amount.CmpInt64(1) < 0:
		field.Refuse("is in thousandths; for mebibytes write Mi")
	default:
		return resource.NewQuantity(amount.Value(), amount.Format)
	}
	return nil
}

func dropAmount(field manifest.Field, why string) {
	if amount := manifest.Take[resource.Quantity](field); !amount.IsZero() {
		field.Warn("dropped: %s", why)
	}
}

// gpu is how releases from 0.1 describe one. Earlier ones have a quantity.
type gpu struct {
	Model  string            `json:"model"`
	Cores  resource.Quantity `json:"cores"`
	Memory resource.Quantity `json:"memory"`
}

// readAmounts reads a flavor's characteristics, or the part of them to buy. In
// the old form, from before 0.1, storage is persistent.
func readAmounts(field manifest.Field, old bool) corev1.ResourceList {
	ephemeral := field.At("storage")
	if old {
		dropAmount(field.At("storage"), whyNoStorage)
		dropAmount(field.At("persistent-storage"), whyNoStorage)
		dropAmount(field.At("gpu"), whyNoGPU)
		ephemeral = field.At("ephemeral-storage")
	} else if g := manifest.Take[gpu](field.At("gpu")); g.Model != "" || !g.Cores.IsZero() || !g.Memory.IsZero() {
		field.At("gpu").Warn("dropped: %s", whyNoGPU)
	}
	return listOf(field.At("cpu"), field.At("memory"), field.At("pods"), ephemeral)
}

// listOf takes amounts in the order of filters, and is nil if all are absent.
func listOf(fields ...manifest.Field) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i, field := range fields {
		if amount := takeAmount(filters[i].name, field); amount != nil {
			list[filters[i].name] = *amount
		}
	}
	if len(list) == 0 {
		return nil
	}
	return list
}
