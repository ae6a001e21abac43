package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SpokeUpgrade has the cluster upgrade its own spoke, and go back if the new one does not
// connect. It needs upgrades.enabled in the spoke chart. Deleting it changes nothing.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=hubward
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SpokeUpgrade struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the version to run.
	Spec SpokeUpgradeSpec `json:"spec"`

	// Status says whether it runs.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status SpokeUpgradeStatus `json:"status,omitzero"`
}

// SpokeUpgradeSpec is a version of the spoke, and how long it has to prove itself.
type SpokeUpgradeSpec struct {
	// Version is the tag of the spoke's image, in the repository that the cluster's own
	// image.repository names. The image brings its chart.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][-A-Za-z0-9_.]*$`
	Version string `json:"version"`

	// Timeout is how long the new spoke may take to start and connect, before the
	// cluster goes back. Absent, it is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 5m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Settle is how long the new spoke must then stay connected, before the cluster
	// keeps it. Absent, it is 30s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$')",message="must be a duration in hours, minutes or seconds, such as 1m"
	// +optional
	Settle *metav1.Duration `json:"settle,omitempty"`
}

// SpokeUpgradeStatus is the status of a SpokeUpgrade.
type SpokeUpgradeStatus struct {
	Status `json:",inline"`

	// ReachedGeneration is the last generation that has been Ready. If the cluster's
	// owner installs another version afterwards, that generation does not undo it.
	// +optional
	ReachedGeneration int64 `json:"reachedGeneration,omitempty"`
}

// SpokeUpgradeList is a list of SpokeUpgrades.
// +kubebuilder:object:root=true
type SpokeUpgradeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SpokeUpgrade `json:"items"`
}

func init() { register(&SpokeUpgrade{}, &SpokeUpgradeList{}) }

// GetConditions returns the status's conditions.
func (in *SpokeUpgrade) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *SpokeUpgrade) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *SpokeUpgrade) GetStatus() *Status { return &in.Status.Status }
