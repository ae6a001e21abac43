package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Approval lets one stage of one rollout begin. It belongs in the policy's namespace, or
// in the hub's for a cluster-scoped policy. The hub copies it to the policy's history, and
// deletes it after seven days.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=hubward
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.policy.kind`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.policy.name`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.spec.rollout`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.spec.stage`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Approval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says who approves what.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Approval cannot be edited; create another"
	Spec ApprovalSpec `json:"spec"`
}

// ApprovalSpec says who approves what.
type ApprovalSpec struct {
	// Policy is the policy that is being rolled out.
	Policy PolicyReference `json:"policy"`

	// Rollout is the policy's status.rollout.id, such as 5f2c9a1e-7.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9a-f]{8}-[0-9]+$')",message="must be the policy's status.rollout.id, such as 5f2c9a1e-7"
	Rollout string `json:"rollout"`

	// Stage is the name of the stage that may begin.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Stage string `json:"stage"`

	// User is whoever creates the Approval, as kubectl auth whoami shows it.
	// +kubebuilder:validation:MaxLength=512
	User string `json:"user"`
}

// PolicyReference names a policy.
type PolicyReference struct {
	// Kind is the policy's kind, such as RegistryPolicy.
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Name is the policy's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// ApprovalList is a list of Approvals.
// +kubebuilder:object:root=true
type ApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Approval `json:"items"`
}

func init() { register(&Approval{}, &ApprovalList{}) }
