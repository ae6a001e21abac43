package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// ContractHistory records what one cluster has bought from another, in this month and the
// 13 before it. The hub writes it, and `hubward contracts` totals it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=hubward
// +kubebuilder:printcolumn:name="Buyer",type=string,JSONPath=`.spec.buyer`
// +kubebuilder:printcolumn:name="Provider",type=string,JSONPath=`.spec.provider`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ContractHistory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the record. It is not a status, because backups leave those out.
	Spec ContractHistorySpec `json:"spec"`
}

// ContractHistorySpec is what one cluster has bought from another. A server-side apply replaces
// it whole, because one version's periods may be in another's totals.
// +structType=atomic
// +kubebuilder:validation:XValidation:rule="self.buyer == oldSelf.buyer && self.provider == oldSelf.provider",message="buyer and provider cannot change"
type ContractHistorySpec struct {
	// Buyer is the name of the cluster that bought.
	// +kubebuilder:validation:MaxLength=253
	Buyer string `json:"buyer"`

	// Provider is the name of the cluster that lent.
	// +kubebuilder:validation:MaxLength=253
	Provider string `json:"provider"`

	// Periods are those of the running contracts, and the latest of the others.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=4096
	// +optional
	Periods []ContractPeriod `json:"periods,omitempty"`

	// Totals sum up the older periods, which are no longer listed.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Totals []MonthlyTotal `json:"totals,omitempty"`

	// SummedUntil is the latest end of a contract that is only in the totals. A Contract
	// that is written again, and is not listed, counts from no earlier than this.
	// +optional
	SummedUntil metav1.Time `json:"summedUntil,omitzero"`
}

// ContractPeriod is a time in which a bought contract had one size.
type ContractPeriod struct {
	// Contract is the Contract's name.
	// +kubebuilder:validation:MaxLength=253
	Contract string `json:"contract"`

	// CPU is what the provider had accepted.
	CPU resource.Quantity `json:"cpu"`

	// Price is for each CPU. Absent, the capacity was free of charge.
	// +optional
	Price *spokev1.Price `json:"price,omitempty"`

	// From is when the contract was bought or resized.
	From metav1.Time `json:"from"`

	// Until is when the contract was resized or ended. While the period is open, it is the expiry.
	Until metav1.Time `json:"until"`

	// Open is true until the hub has seen the period end.
	// +optional
	Open bool `json:"open,omitempty"`
}

// MonthlyTotal is what was bought in one month and one currency.
type MonthlyTotal struct {
	// Month is a calendar month in UTC, such as 2026-01.
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-(0[1-9]|1[0-2])$`
	Month string `json:"month"`

	// Currency is absent for what was free of charge.
	// +kubebuilder:validation:Pattern=`^[A-Z]{3}$`
	// +optional
	Currency string `json:"currency,omitempty"`

	// CPUSeconds is a decimal number.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[0-9]+([.][0-9]+)?$`
	CPUSeconds string `json:"cpuSeconds"`

	// Amount is their cost, as a decimal number.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[0-9]+([.][0-9]+)?$`
	Amount string `json:"amount"`
}

// ContractHistoryList is a list of ContractHistories.
// +kubebuilder:object:root=true
type ContractHistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ContractHistory `json:"items"`
}

func init() { register(&ContractHistory{}, &ContractHistoryList{}) }
