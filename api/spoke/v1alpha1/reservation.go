package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reservation holds or buys a piece of one PeeringCandidate's offer. It makes one
// Contract in its life, and deleting it ends that Contract.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hubward
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.status.provider`
// +kubebuilder:printcolumn:name="Contract",type=string,JSONPath=`.status.contract`,priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Reservation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to hold or buy.
	Spec ReservationSpec `json:"spec"`

	// Status is where the contract stands.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status ReservationStatus `json:"status,omitzero"`
}

// ReservationSpec is what to hold or buy.
// +kubebuilder:validation:XValidation:rule="!(has(oldSelf.purchase) && oldSelf.purchase) || (has(self.purchase) && self.purchase)",message="a purchase cannot become a hold again; delete the Reservation to end it"
// +kubebuilder:validation:XValidation:rule="has(self.kubeconfigSecret) ? has(oldSelf.kubeconfigSecret) && self.kubeconfigSecret == oldSelf.kubeconfigSecret : !has(oldSelf.kubeconfigSecret)",message="kubeconfigSecret cannot change; make another Reservation"
type ReservationSpec struct {
	// Candidate is the name of a PeeringCandidate in this namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="candidate cannot change; make another Reservation"
	Candidate string `json:"candidate"`

	// Request is how much to take: cpu, memory, and any other resource on offer.
	// It is rounded up to the offer's partition. Changing it resizes the contract in place.
	// +kubebuilder:validation:MaxProperties=16
	Request corev1.ResourceList `json:"request"`

	// Purchase buys the capacity. Until it is set, the capacity is only held.
	// +optional
	Purchase bool `json:"purchase,omitempty"`

	// HoldFor is how long the capacity is held without a purchase. It counts from
	// when the hub first hears of the Reservation.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('1h')",message="holdFor must be between 1s and 1h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:XValidation:rule="duration(self) == duration(oldSelf)",message="holdFor cannot change; make another Reservation"
	// +optional
	HoldFor metav1.Duration `json:"holdFor,omitzero"`

	// Duration counts from the purchase, or from renewedAt. Changing it later moves the expiry.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="duration must be between 1s and 87600h, written like 90s, 10m or 1h30m; there is no unit for days"
	// +kubebuilder:default="24h"
	// +optional
	Duration metav1.Duration `json:"duration,omitzero"`

	// RenewedAt is when the Reservation's Solver last renewed the contract.
	// +optional
	RenewedAt *metav1.Time `json:"renewedAt,omitempty"`

	// Replaced is set by the Reservation's Solver once it has bought another contract.
	// The kubeconfig then moves to the Secret of the default name.
	// +optional
	Replaced bool `json:"replaced,omitempty"`

	// FunctionNamespaces are the namespaces on the hub whose FunctionPolicies and BundlePolicies
	// may run in the bought namespace.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	FunctionNamespaces []string `json:"functionNamespaces,omitempty"`

	// KubeconfigSecret names the Secret that gets the kubeconfig. Absent, it is
	// the Reservation's name and "-kubeconfig".
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +optional
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
}

// ReservationStatus is where a Reservation's contract stands.
type ReservationStatus struct {
	// Phase is that of the contract.
	// +optional
	Phase ContractPhase `json:"phase,omitempty"`

	Purchase `json:",inline"`

	// RequestedAt is when the candidate was read, and the contract first asked for.
	// +optional
	RequestedAt *metav1.Time `json:"requestedAt,omitempty"`

	// PurchasedAt is when the hub heard of the purchase.
	// +optional
	PurchasedAt *metav1.Time `json:"purchasedAt,omitempty"`

	// Requested is the request as it was then.
	// +optional
	Requested corev1.ResourceList `json:"requested,omitempty"`

	// Ordered is that request, rounded up to the offer's partition.
	// +optional
	Ordered corev1.ResourceList `json:"ordered,omitempty"`

	// RevisionOffset is added to the generation to give the contract's revision. It is not
	// zero after a restore from a backup, which counts generations anew.
	// +optional
	RevisionOffset int64 `json:"revisionOffset,omitempty"`

	// TokenExpiresAt is when the kubeconfig stops working, unless it is renewed.
	// +optional
	TokenExpiresAt *metav1.Time `json:"tokenExpiresAt,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Relayed is true if the kubeconfig leads through the hub.
	// +optional
	Relayed bool `json:"relayed,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them, Expiring and ProviderOffline.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Purchase is what a buyer knows of its contract.
type Purchase struct {
	// Provider is the cluster that lends the capacity.
	// +optional
	Provider string `json:"provider,omitempty"`

	// Flavor is the offer's name on the provider.
	// +optional
	Flavor string `json:"flavor,omitempty"`

	// Contract is the name of the Contract on the hub, and of the Allocation on
	// the provider.
	// +optional
	Contract string `json:"contract,omitempty"`

	// Resources are what the contract is for.
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`

	// Price is what was agreed for each CPU.
	// +optional
	Price *Price `json:"price,omitempty"`

	// Namespace is where the buyer's pods run, on the provider.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Notice is how long the contract runs on if the provider ends it early.
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`

	// NodeSelector is what those pods must ask of their nodes, as a nodeSelector
	// or a required node affinity.
	// +optional
	NodeSelector string `json:"nodeSelector,omitempty"`

	// KubeconfigSecret is a Secret in this namespace, with the key kubeconfig.
	// +optional
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`

	// ExpiresAt is when the hold or the purchase ends.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// ExpiringCondition is true for the last quarter of a hold or purchase, and at
// most for its last hour.
const ExpiringCondition = "Expiring"

// ProviderOfflineCondition is true while the hub says that the provider is not connected.
const ProviderOfflineCondition = "ProviderOffline"

// ReservationList is a list of Reservations.
// +kubebuilder:object:root=true
type ReservationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Reservation `json:"items"`
}

func init() { register(&Reservation{}, &ReservationList{}) }

// GetConditions returns the status's conditions.
func (in *Reservation) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Reservation) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
