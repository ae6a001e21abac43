package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tuning sets kernel parameters on this cluster's nodes, directly or through
// TuneD profiles.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=tun,categories=hubward
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Delivered",type=string,JSONPath=`.metadata.labels.hubward\.dev/delivered`,priority=1
// +kubebuilder:printcolumn:name="Orphaned",type=string,JSONPath=`.metadata.labels.hubward\.dev/orphaned`,priority=1
type Tuning struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the tuning that the selected nodes should have.
	Spec TuningSpec `json:"spec"`

	// Status is how far the nodes have got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status TuningStatus `json:"status,omitzero"`
}

// TuningSpec holds sysctls, profiles, and the rules that choose among
// profiles. The node selector limits the sysctls and the rules; profiles are
// pooled across all Tunings.
// +kubebuilder:validation:XValidation:rule="(has(self.sysctls) && size(self.sysctls) > 0) || (has(self.profiles) && size(self.profiles) > 0) || (has(self.recommend) && size(self.recommend) > 0)",message="set at least one of sysctls, profiles and recommend"
type TuningSpec struct {
	NodeConfigSpec `json:",inline"`

	// Sysctls are set on every selected node, over the winning profile. They
	// are merged key by key across Tunings; where two differ, the first by
	// name wins. A key may be a pattern, such as net.ipv4.conf.*.rp_filter.
	// +kubebuilder:validation:MaxProperties=256
	// +kubebuilder:validation:XValidation:rule=`self.all(k, size(k) <= 253 && k.matches('^[a-z0-9_]+([./][][*?!a-zA-Z0-9_:@-]+)+$'))`,messageExpression=`"%s is not a sysctl's name, such as vm.max_map_count, or a pattern, such as net.ipv4.conf.*.rp_filter".format([self.filter(k, size(k) > 253 || !k.matches('^[a-z0-9_]+([./][][*?!a-zA-Z0-9_:@-]+)+$'))[0]])`,message="a key is a sysctl's name, such as vm.max_map_count, or a pattern"
	// +optional
	Sysctls map[string]SysctlValue `json:"sysctls,omitempty"`

	// Profiles are TuneD profiles, which any Tuning's rules and profiles may
	// name.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Profiles []Profile `json:"profiles,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// Recommend are the rules that choose a node's profile. Among the matching
	// rules of all Tunings, the lowest priority number wins, then the first
	// Tuning by name, then the first rule as written.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Recommend []Recommend `json:"recommend,omitempty"`
}

// SysctlValue is one line of printable text.
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:Pattern=`^[\t -~]*$`
type SysctlValue string

// ProfileName is the name of a TuneD profile.
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][-A-Za-z0-9_.]*$`
type ProfileName string

// Profile is a TuneD profile.
type Profile struct {
	// Name is what rules and includes call the profile.
	Name ProfileName `json:"name"`

	// Data is the profile's tuned.conf.
	// +kubebuilder:validation:MaxLength=32768
	Data string `json:"data"`
}

// Recommend offers a profile to the nodes that match.
type Recommend struct {
	// Profile is a profile of any Tuning, or one of TuneD's stock profiles.
	Profile ProfileName `json:"profile"`

	// Priority ranks the rule: the lowest number wins.
	// +kubebuilder:validation:Minimum=0
	Priority int64 `json:"priority"`

	// Match holds when any one of its items does. Absent, it always holds.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Match []Match `json:"match,omitempty"`
}

// MatchType says whose label a match reads.
// +kubebuilder:validation:Enum=node;pod
type MatchType string

// The types of a match.
const (
	MatchNode MatchType = "node"
	MatchPod  MatchType = "pod"
)

// LabelMatch tests one label.
type LabelMatch struct {
	// Label is the label's key.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Label string `json:"label"`

	// Value is the label's value. Absent, any value matches.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Value *string `json:"value,omitempty"`

	// Type is "node" for the node's own label, or "pod" for the label of a pod
	// that runs there. Absent, it is "node".
	// +optional
	Type MatchType `json:"type,omitempty"`
}

// Match holds when its label matches, and so does any one of its nested
// matches. A schema cannot be recursive, so each level has a type of its own.
type Match struct {
	LabelMatch `json:",inline"`

	// Match are further conditions, of which one must hold.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Match []SecondMatch `json:"match,omitempty"`
}

// SecondMatch is a Match at the second level.
type SecondMatch struct {
	LabelMatch `json:",inline"`

	// Match are further conditions, of which one must hold.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Match []ThirdMatch `json:"match,omitempty"`
}

// ThirdMatch is a Match at the third level.
type ThirdMatch struct {
	LabelMatch `json:",inline"`

	// Match are further conditions, of which one must hold. They nest no
	// further.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Match []LabelMatch `json:"match,omitempty"`
}

// TuningStatus says how far the nodes have got.
type TuningStatus struct {
	NodeConfigStatus `json:",inline"`

	// Outranked counts the nodes that a rule of this Tuning matches, but where
	// another Tuning's rule wins. It lists the ten winners with most nodes.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Outranked []Outranked `json:"outranked,omitempty"`
}

// Outranked counts the nodes that one winning profile took.
type Outranked struct {
	// Tuning holds the winning rule.
	Tuning string `json:"tuning"`

	// Profile is the winning profile.
	Profile ProfileName `json:"profile"`

	// Nodes is how many nodes it won.
	Nodes int32 `json:"nodes"`
}

// TuningList is a list of Tunings.
// +kubebuilder:object:root=true
type TuningList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Tuning `json:"items"`
}

func init() { register(&Tuning{}, &TuningList{}) }

// GetConditions returns the status's conditions.
func (in *Tuning) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Tuning) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *Tuning) GetStatus() *Status { return &in.Status.Status }

// GetNodeConfigSpec returns the part of the spec that every kind for nodes has.
func (in *Tuning) GetNodeConfigSpec() *NodeConfigSpec { return &in.Spec.NodeConfigSpec }

// GetNodeConfigStatus returns the part of the status that every kind for nodes has.
func (in *Tuning) GetNodeConfigStatus() *NodeConfigStatus { return &in.Status.NodeConfigStatus }
