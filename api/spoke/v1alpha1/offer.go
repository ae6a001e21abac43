package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Offer is what a Flavor has for sale, as buyers see it.
type Offer struct {
	// Architecture is that of every node on offer, such as amd64.
	// +optional
	Architecture string `json:"architecture,omitempty"`

	// Access says how a buyer can use what it bought.
	// +optional
	Access Access `json:"access,omitempty"`

	// Notice is how long a contract runs on when its provider ends it early.
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`

	// Available is what can still be bought, rounded down.
	// +optional
	Available corev1.ResourceList `json:"available,omitempty"`

	// LargestPiece is how much of that lies on the emptiest node, and so bounds
	// one pod.
	// +optional
	LargestPiece corev1.ResourceList `json:"largestPiece,omitempty"`
}

// Access says how a buyer can use what it bought.
// +kubebuilder:validation:Enum=Kubeconfig;FunctionsOnly
type Access string

const (
	// AccessKubeconfig gives the buyer a kubeconfig, and takes FunctionPolicies.
	AccessKubeconfig Access = "Kubeconfig"

	// AccessFunctionsOnly takes only FunctionPolicies and BundlePolicies, because the
	// provider's chart sets neither an API address nor a relay.
	AccessFunctionsOnly Access = "FunctionsOnly"
)

// Partition says into which pieces an offer may be cut. A request is rounded up
// to min plus a whole number of steps.
type Partition struct {
	// Min is the least that is sold of each resource that it names.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Min corev1.ResourceList `json:"min,omitempty"`

	// Step is the unit in which more than that is sold.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Step corev1.ResourceList `json:"step,omitempty"`
}

// Price is what one CPU costs for one period. Hubward ranks by it and records
// it, and moves no money.
type Price struct {
	// Amount is a decimal number in quotes, such as "0.03".
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,9}([.][0-9]{1,9})?$')",message="amount must be a decimal number such as 0.03, with a point and at most nine digits on each side of it"
	Amount string `json:"amount"`

	// Currency is a code of three capitals, such as EUR.
	// +kubebuilder:validation:Pattern=`^[A-Z]{3}$`
	Currency string `json:"currency"`

	// Period is the time that the amount pays for.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="period must be between 1s and 87600h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +kubebuilder:default="1h"
	// +optional
	Period metav1.Duration `json:"period,omitzero"`
}

// OfferReference names a Flavor in the fleet.
type OfferReference struct {
	// Provider is the name of the cluster that has the Flavor.
	// +kubebuilder:validation:MaxLength=253
	Provider string `json:"provider"`

	// Flavor is its name there.
	// +kubebuilder:validation:MaxLength=253
	Flavor string `json:"flavor"`
}
