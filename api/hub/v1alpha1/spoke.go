package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Spoke is a cluster of the fleet. Its labels decide which policies it gets.
// Enrolment makes it, or adopts one that was made beforehand.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=spk,categories=hubward
// +kubebuilder:printcolumn:name="Connected",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].message`
// +kubebuilder:printcolumn:name="Kubernetes",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`,priority=1
// +kubebuilder:printcolumn:name="Cordoned",type=boolean,JSONPath=`.spec.unschedulable`,priority=1
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.capacity.nodes`,priority=1
// +kubebuilder:printcolumn:name="Architectures",type=string,JSONPath=`.status.capacity.architectures`,priority=1
// +kubebuilder:printcolumn:name="Free CPU",type=string,JSONPath=`.status.capacity.free.cpu`,priority=1
// +kubebuilder:printcolumn:name="Free memory",type=string,JSONPath=`.status.capacity.free.memory`,priority=1
// +kubebuilder:printcolumn:name="Last seen",type=date,JSONPath=`.status.lastSeenAt`,priority=1
// +kubebuilder:printcolumn:name="CA",type=string,JSONPath=`.status.certificate.ca`,priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.certificate.expiresAt`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Spoke struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the hub's administrator has decided about the cluster.
	// +optional
	Spec SpokeSpec `json:"spec,omitzero"`

	// Status is what the hub knows of the cluster.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status SpokeStatus `json:"status,omitzero"`
}

// ConnectedCondition is true while a Spoke has a stream to a live gateway.
const ConnectedCondition = "Connected"

// ReportSavedCondition is there only while it is false: the hub cannot write the
// Spoke's SpokeReport, so it does not know the cluster's state.
const ReportSavedCondition = "ReportSaved"

// TunnelOpenCondition is there only while it is false: the cluster is connected, but
// the tunnel for its access.enabled or discovery.relay does not open.
const TunnelOpenCondition = "TunnelOpen"

// SpokeSpec is what the hub's administrator has decided about a cluster.
type SpokeSpec struct {
	// Revoked cuts the cluster off. It keeps what was delivered, but its contracts end, which
	// deletes their namespaces.
	// +optional
	Revoked bool `json:"revoked,omitempty"`

	// ExpireAfterDisconnected deletes the Spoke once it has been disconnected
	// for this long, unless it is revoked. Absent, it stays.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 720h"
	// +optional
	ExpireAfterDisconnected *metav1.Duration `json:"expireAfterDisconnected,omitempty"`

	// TimeZone is where the cluster is, for MaintenanceWindows that name no time zone.
	// Absent, it is UTC.
	// +optional
	TimeZone TimeZone `json:"timeZone,omitempty"`

	// Unschedulable keeps policies from newly picking the cluster. `hubward cordon` sets it.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`

	// Drain also moves the policies that have picked the cluster to others. `hubward drain` sets it.
	// +optional
	Drain bool `json:"drain,omitempty"`
}

// SpokeStatus is what the hub knows of a cluster.
type SpokeStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	Versions `json:",inline"`

	// Capacity is what the cluster last said of its nodes.
	// +optional
	Capacity *Capacity `json:"capacity,omitempty"`

	// LastSeenAt is when the hub lost the cluster's last stream. It is absent
	// while the cluster is connected, and if it never was.
	// +optional
	LastSeenAt *metav1.Time `json:"lastSeenAt,omitempty"`

	// Certificate is the one that the cluster last connected with.
	// +optional
	Certificate *SpokeCertificate `json:"certificate,omitempty"`

	// Conditions has Connected, and Ready, which repeats it for kstatus. While the
	// hub cannot write the cluster's report, ReportSaved and Ready are false. While the
	// cluster's tunnel does not open, TunnelOpen and Ready are false.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClientCertificate describes a certificate that a cluster has presented.
type ClientCertificate struct {
	// ExpiresAt is when it expires. A cluster renews it well before, and can
	// still get a new one afterwards.
	ExpiresAt metav1.Time `json:"expiresAt"`

	// CAPin names the CA that issued it, as the spoke chart's hub.caPin does.
	CAPin string `json:"caPin"`
}

// SpokeCertificate is a cluster's certificate, and what its CA is to the hub.
type SpokeCertificate struct {
	ClientCertificate `json:",inline"`

	// CA is Current; Previous if the cluster still depends on a CA that is being
	// replaced; or Retired if it missed that, and needs a new hub.caPin.
	CA CAState `json:"ca"`
}

// CAState is what a CA is to the hub.
type CAState string

// The CA of the hub chart's issuerRef, that of its previousIssuerRef, and any other.
const (
	CACurrent  CAState = "Current"
	CAPrevious CAState = "Previous"
	CARetired  CAState = "Retired"
)

// Versions are what a cluster says it runs.
type Versions struct {
	// Version is the spoke's Hubward version.
	// +optional
	Version string `json:"version,omitempty"`

	// KubernetesVersion is the version of the cluster's API server.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// Access is true if the cluster lets the hub's users reach its API server.
	// +optional
	Access bool `json:"access,omitempty"`
}

// SpokeList is a list of Spokes.
// +kubebuilder:object:root=true
type SpokeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Spoke `json:"items"`
}

func init() { register(&Spoke{}, &SpokeList{}) }

// GetConditions returns the status's conditions.
func (in *Spoke) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Spoke) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
