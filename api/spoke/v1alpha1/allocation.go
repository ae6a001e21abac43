package v1alpha1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Allocation is a Contract as its provider holds it. The provider alone accepts
// or refuses it, and enforces its times even with no hub. Deleting it ends the
// Contract, once the notice period is over.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=hubward
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,53}[a-z0-9])?$') && !(self.metadata.name in ['node', 'spoke', 'system'])",message="the name follows hubward- in a namespace's name, so it takes at most 55 letters, digits and dashes, and cannot be node, spoke or system"
// +kubebuilder:printcolumn:name="Buyer",type=string,JSONPath=`.spec.buyer`
// +kubebuilder:printcolumn:name="Flavor",type=string,JSONPath=`.spec.flavor`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.resources.memory`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Allocation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the buyer asks for.
	Spec AllocationSpec `json:"spec"`

	// Status is the provider's decision.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status AllocationStatus `json:"status,omitzero"`
}

// AllocationSpec is what a buyer asks for.
type AllocationSpec struct {
	Terms `json:",inline"`

	// BuyerLabels are those of the buyer's Spoke on the hub, for the Flavor's
	// buyerSelector.
	// +optional
	BuyerLabels map[string]string `json:"buyerLabels,omitempty"`

	// Closed is set once the Contract is over on the hub.
	// +optional
	Closed *Closure `json:"closed,omitempty"`
}

// Terms are what a contract is for.
// +kubebuilder:validation:XValidation:rule="self.buyer == oldSelf.buyer && self.flavor == oldSelf.flavor",message="buyer and flavor cannot change"
type Terms struct {
	// Buyer is the name of the cluster that buys.
	// +kubebuilder:validation:MaxLength=253
	Buyer string `json:"buyer"`

	// Flavor is the offer's name on the provider.
	// +kubebuilder:validation:MaxLength=253
	Flavor string `json:"flavor"`

	// Resources are what the buyer asks for. The provider rounds a change up to its partition.
	// +kubebuilder:validation:MaxProperties=32
	Resources corev1.ResourceList `json:"resources"`

	// Price is what the buyer agreed to, for each CPU.
	// +optional
	Price *Price `json:"price,omitempty"`

	// AcceptBy is when an undecided contract lapses.
	AcceptBy metav1.Time `json:"acceptBy"`

	// PurchasedAt is absent while the capacity is only held.
	// +optional
	PurchasedAt *metav1.Time `json:"purchasedAt,omitempty"`

	// ExpiresAt is when the buyer wants the hold or the purchase to end.
	ExpiresAt metav1.Time `json:"expiresAt"`

	// Revision rises with each edit of the buyer's Reservation. It keeps older terms,
	// such as a restored hub has, from replacing newer ones.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// BuyerKey is the X25519 public key to which credentials are sealed. With
	// none, none are made.
	// +optional
	BuyerKey []byte `json:"buyerKey,omitempty"`
}

// Closure says why a contract is over.
type Closure struct {
	// Reason is the cause in one word, for machines.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z]*$`
	Reason string `json:"reason"`

	// Message is the cause, for people.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// AllocationStatus is the provider's decision.
type AllocationStatus struct {
	Grant `json:",inline"`

	// Requested is the spec's resources as they were when the provider last granted them.
	// +optional
	Requested corev1.ResourceList `json:"requested,omitempty"`

	// Safeguarded is true if the provider holds the capacity against its own pods, bounds the
	// buyer's limits, and closes its GPU nodes and its own addresses to the buyer. It is false
	// for a contract that the first release accepted.
	// +optional
	Safeguarded bool `json:"safeguarded,omitempty"`

	// GPUs are the kinds of GPU that the Flavor lent when the contract was accepted. Nodes with
	// others are closed to the buyer.
	// +listType=atomic
	// +optional
	GPUs []string `json:"gpus,omitempty"`

	// Credentials say when the sealed credentials must be made again.
	// +optional
	Credentials *CredentialsStatus `json:"credentials,omitempty"`

	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready, Reconciling and Stalled, as kstatus reads them, and Expiring.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Grant is what a provider has made of a contract.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.phase) || !(oldSelf.phase in ['Refused', 'Ended']) || (has(self.phase) && self.phase == oldSelf.phase)",message="Refused and Ended are final"
type Grant struct {
	// Phase is Pending, Held, Active, Refused or Ended. The last two are final.
	// +optional
	Phase ContractPhase `json:"phase,omitempty"`

	// Resources are what the provider has accepted. They differ from the spec's while a
	// change of size is undecided or refused.
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`

	// Revision is that of the terms which the provider has answered.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// Notice is the Flavor's, as it was when the contract was accepted.
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`

	// ExpiresAt is when the provider will end the contract, or when it has ended.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// EndedAt is when the phase became final.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`

	// Namespace is where the buyer's pods run.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// NodeSelector is the Flavor's, as it was when the contract was accepted. It also
	// rules out the nodes whose GPUs are not lent.
	// +optional
	NodeSelector string `json:"nodeSelector,omitempty"`

	// SealedCredentials are an API address, its CA and a token, which only the
	// holder of the buyer's key can read.
	// +optional
	SealedCredentials []byte `json:"sealedCredentials,omitempty"`
}

// CredentialsStatus says when credentials must be made again.
type CredentialsStatus struct {
	// RenewAt is halfway through the token's life.
	RenewAt metav1.Time `json:"renewAt"`

	// Basis is a digest of the ServiceAccount, the buyer's key and the address
	// that they were made for.
	Basis string `json:"basis"`
}

// ContractPhase is where a contract stands.
// +kubebuilder:validation:Enum=Pending;Held;Active;Refused;Ended
type ContractPhase string

// The phases of a contract.
const (
	ContractPending ContractPhase = "Pending"
	ContractHeld    ContractPhase = "Held"
	ContractActive  ContractPhase = "Active"
	ContractRefused ContractPhase = "Refused"
	ContractEnded   ContractPhase = "Ended"
)

// IsLive reports whether the contract takes capacity.
func (p ContractPhase) IsLive() bool { return p == ContractHeld || p == ContractActive }

// IsFinal reports whether the contract is over.
func (p ContractPhase) IsFinal() bool { return p == ContractRefused || p == ContractEnded }

// ForceEndAnnotation is "true" on an Allocation whose deletion ends the contract with no notice.
const ForceEndAnnotation = "hubward.dev/force-end"

// NoticeEnd returns when the contract of a deleted Allocation ends.
func (in *Allocation) NoticeEnd() time.Time {
	status, end := &in.Status, in.DeletionTimestamp.Time
	if status.Phase != ContractActive || status.Notice == nil || status.ExpiresAt == nil || in.Annotations[ForceEndAnnotation] == "true" {
		return end
	}
	if end = end.Add(status.Notice.Duration); end.After(status.ExpiresAt.Time) {
		return status.ExpiresAt.Time
	}
	return end
}

// AllocationList is a list of Allocations.
// +kubebuilder:object:root=true
type AllocationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Allocation `json:"items"`
}

func init() { register(&Allocation{}, &AllocationList{}) }

// GetConditions returns the status's conditions.
func (in *Allocation) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Allocation) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
