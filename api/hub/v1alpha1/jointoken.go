package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// JoinToken lets clusters enrol. It holds only the hash of its secret, so it
// can be kept in Git.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=jt,categories=hubward
// +kubebuilder:printcolumn:name="Names",type=string,JSONPath=`.spec.names`
// +kubebuilder:printcolumn:name="Used",type=integer,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxUses`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type JoinToken struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is who may enrol, and until when.
	Spec JoinTokenSpec `json:"spec"`

	// Status is who has enrolled.
	// +optional
	Status JoinTokenStatus `json:"status,omitzero"`
}

// JoinTokenAnnotation has a digest of the JoinToken with which a Spoke enrolled.
// A token's uses are counted again from these when a restore has dropped its
// status.
const JoinTokenAnnotation = "hubward.dev/join-token"

// JoinTokenSpec says who may enrol, and until when.
type JoinTokenSpec struct {
	// SecretSHA256 is the SHA-256 of the secret that a spoke presents, in
	// hexadecimal.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9a-f]{64}$')",message="must be 64 lower-case hexadecimal digits, as printed by: printf %s SECRET | sha256sum"
	SecretSHA256 string `json:"secretSHA256"`

	// ExpiresAt is when the token stops working. Spokes that have enrolled no
	// longer need it.
	ExpiresAt metav1.Time `json:"expiresAt"`

	// MaxUses is how many keys may enrol with the token.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MaxUses int32 `json:"maxUses,omitempty"`

	// Names are the Spoke names that the token may claim. "*" stands for any
	// run of characters.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9*]([-a-z0-9.*]*[a-z0-9*])?$`
	Names []string `json:"names"`

	// Labels are put on each Spoke that enrols, unless it has the key already.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule=`self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))`,message="each key must be a valid label key, such as region or example.com/tier"
	// +optional
	Labels map[string]LabelValue `json:"labels,omitempty"`

	// Replace lets the token take over the name of a disconnected Spoke, as a
	// rebuilt cluster must.
	// +optional
	Replace bool `json:"replace,omitempty"`
}

// LabelValue is the value of a Kubernetes label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// JoinTokenStatus records a token's uses.
type JoinTokenStatus struct {
	// Used is the number of uses.
	// +optional
	Used int32 `json:"used,omitempty"`

	// Uses has a digest of the name and key of each use. That pair may try
	// again without spending another.
	// +listType=atomic
	// +optional
	Uses []string `json:"uses,omitempty"`
}

// JoinTokenList is a list of JoinTokens.
// +kubebuilder:object:root=true
type JoinTokenList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []JoinToken `json:"items"`
}

func init() { register(&JoinToken{}, &JoinTokenList{}) }
