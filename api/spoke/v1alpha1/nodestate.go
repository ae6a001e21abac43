package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NodeState is everything that one node should have, and what its agent found.
// It is named after the node. The spoke writes the spec and the agent the
// status; people only read it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=nst,categories=hubward
// +kubebuilder:printcolumn:name="Runtime",type=string,JSONPath=`.spec.node.runtime`
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.entries[*].profile.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeState struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the node should have.
	Spec NodeStateSpec `json:"spec"`

	// Status is what the node's agent last found.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status NodeStateStatus `json:"status,omitzero"`
}

// The container runtimes that Hubward configures, as nodes report them.
const (
	RuntimeContainerd = "containerd"
	RuntimeCRIO       = "cri-o"
	RuntimeDocker     = "docker"
)

// NodeStateSpec holds one entry for each object that applies to the node. The
// agent undoes whatever no entry asks for.
type NodeStateSpec struct {
	// Node is what the kubelet says about the node.
	Node NodeInfo `json:"node"`

	// Entries are sorted by kind and name.
	// +listType=map
	// +listMapKey=kind
	// +listMapKey=name
	// +optional
	Entries []NodeEntry `json:"entries,omitempty"`

	// Paces has an item for each object with a maxUnavailable that applies to
	// the node. Once such an object is deleted, its item stays until every node
	// has had its turn to undo it. The agent does not read them.
	// +listType=atomic
	// +optional
	Paces []NodePace `json:"paces,omitempty"`

	// MayRestartRuntime is true on the one node whose turn it is to restart
	// its container runtime.
	// +optional
	MayRestartRuntime bool `json:"mayRestartRuntime,omitempty"`

	// StartingUp is true while the node has the start-up taint.
	// +optional
	StartingUp bool `json:"startingUp,omitempty"`

	// Keys decrypt the content of the entries' references, and nothing else.
	// +optional
	Keys *SealedKeys `json:"keys,omitempty"`
}

// SealedKeys are keys that only one node's agent can read.
type SealedKeys struct {
	// Data is sealed to status.publicKey, with HPKE.
	Data []byte `json:"data"`

	// Digest tells the spoke whether data is up to date.
	Digest string `json:"digest"`
}

// NodeInfo is what the kubelet says about a node.
type NodeInfo struct {
	// Runtime is the container runtime's name, such as containerd.
	Runtime string `json:"runtime"`

	// RuntimeVersion is the container runtime's version, such as 2.1.4-k3s1.
	// +optional
	RuntimeVersion string `json:"runtimeVersion,omitempty"`

	// OSImage names the operating system.
	// +optional
	OSImage string `json:"osImage,omitempty"`

	// KubeletVersion is the kubelet's version, such as v1.34.1+rke2r1.
	// +optional
	KubeletVersion string `json:"kubeletVersion,omitempty"`

	// HugePages is the Node's capacity in huge pages, for the sizes of which it has any.
	// +optional
	HugePages corev1.ResourceList `json:"hugePages,omitempty"`
}

// Source names the object that an entry comes from.
type Source struct {
	// Kind is RegistryConfig or Tuning.
	Kind string `json:"kind"`

	// Name is the object's name.
	Name string `json:"name"`
}

// NodeEntry is one object's share of a node, with conflicts already settled.
type NodeEntry struct {
	Source `json:",inline"`

	// Hash changes whenever the rest of the entry does, but for changedAt.
	Hash string `json:"hash"`

	// Retries is how often the agent tries again before the entry has failed.
	Retries int32 `json:"retries"`

	// ChangedAt is when the node had its turn under maxUnavailable.
	// +optional
	ChangedAt *metav1.Time `json:"changedAt,omitempty"`

	// ConfirmWithin is how soon the agent undoes the entry if it loses its API
	// server after applying it.
	// +optional
	ConfirmWithin *metav1.Duration `json:"confirmWithin,omitempty"`

	// References are the Secrets and ConfigMaps that the entry needs. Their
	// content lies, encrypted, in the Secret hubward-node/hubward-node.
	// +listType=atomic
	// +optional
	References []ReferenceVersion `json:"references,omitempty"`

	// Registries are the registries that this RegistryConfig won. They were
	// validated there; repeating its rules for every entry would exceed the
	// API server's budget for them.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Registries []Registry `json:"registries,omitempty"`

	// Sysctls are the keys that this Tuning won.
	// +optional
	Sysctls map[string]SysctlValue `json:"sysctls,omitempty"`

	// Profile is set on the Tuning whose rule won, and under the same name on
	// each Tuning that lends it a definition.
	// +optional
	Profile *ProfileChoice `json:"profile,omitempty"`
}

// NodePace is the pace at which nodes undo an object after it is deleted.
type NodePace struct {
	Source `json:",inline"`

	// MaxUnavailable is the object's last maxUnavailable.
	// +kubebuilder:validation:XIntOrString
	MaxUnavailable intstr.IntOrString `json:"maxUnavailable"`

	// Settle is the object's last settle.
	// +optional
	Settle *metav1.Duration `json:"settle,omitempty"`

	// UndoStartedAt is when the node had its turn to undo the deleted object.
	// +optional
	UndoStartedAt *metav1.Time `json:"undoStartedAt,omitempty"`
}

// ProfileChoice is a node's profile, and why it has it.
type ProfileChoice struct {
	// Name is the winning profile.
	Name ProfileName `json:"name"`

	// Why says which rule chose the profile, and what it matched.
	Why string `json:"why"`

	// Definitions are the profile and those that it may include, less the
	// stock ones, which the agent carries.
	// +listType=atomic
	// +optional
	Definitions []Profile `json:"definitions,omitempty"`
}

// NodeStateStatus is what a node's agent last found.
type NodeStateStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Entries has an item for each entry of the spec. An item with no such
	// entry is a change that the agent has yet to undo.
	// +listType=map
	// +listMapKey=kind
	// +listMapKey=name
	// +optional
	Entries []NodeEntryStatus `json:"entries,omitempty"`

	// WantsRuntimeRestart asks for a turn to restart the container runtime,
	// and stays true until the runtime is back.
	// +optional
	WantsRuntimeRestart bool `json:"wantsRuntimeRestart,omitempty"`

	// PublicKey is the agent's X25519 key, while an entry has references.
	// +kubebuilder:validation:MaxLength=44
	// +optional
	PublicKey []byte `json:"publicKey,omitempty"`

	// Conditions sum up the entries, as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeEntryStatus is where a node stands with one entry.
type NodeEntryStatus struct {
	Source `json:",inline"`

	// Hash is that of the entry that this item describes.
	// +optional
	Hash string `json:"hash,omitempty"`

	// State is where the node stands.
	State State `json:"state"`

	// Reason is the cause in one word, for machines.
	// +optional
	Reason string `json:"reason,omitempty"`

	// Message is the cause and the fix, for people. A ready entry may have
	// one too, for what is worth knowing.
	// +optional
	Message string `json:"message,omitempty"`

	// Attempts counts the failures in a row, until the entry has failed.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`

	// Record is what the agent has changed for the entry. An agent that finds
	// no record on its node recovers from this one.
	// +optional
	Record *NodeEntryRecord `json:"record,omitempty"`
}

// NodeEntryRecord is the part of an agent's records that is not secret.
type NodeEntryRecord struct {
	// BootID is the boot of the node for which kernel settings hold.
	// +optional
	BootID string `json:"bootID,omitempty"`

	// Changes are the files and settings that the agent holds for the entry.
	// +listType=atomic
	// +optional
	Changes []NodeChange `json:"changes,omitempty"`

	// Incomplete is true if changes were left out to keep the status small.
	// +optional
	Incomplete bool `json:"incomplete,omitempty"`
}

// NodeChange is a file, or a part of one, that the agent has changed.
type NodeChange struct {
	// Path is the file on the node. A folder that the agent made ends in a slash.
	Path string `json:"path"`

	// Section is the inner object that holds the key, in a JSON file.
	// +optional
	Section string `json:"section,omitempty"`

	// Key is the setting, in a JSON file.
	// +optional
	Key string `json:"key,omitempty"`

	// Member is the item that the agent added to the key's list.
	// +optional
	Member string `json:"member,omitempty"`

	// Value is what the agent set. It is left out for a whole file, and where it
	// may be secret.
	// +optional
	Value string `json:"value,omitempty"`

	// Original is what was there before, and is empty if there was nothing. It
	// is left out where it may be secret, as any file's content may, or is lost.
	// +optional
	Original *string `json:"original,omitempty"`
}

// NodeStateList is a list of NodeStates.
// +kubebuilder:object:root=true
type NodeStateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeState `json:"items"`
}

func init() { register(&NodeState{}, &NodeStateList{}) }

// GetConditions returns the status's conditions.
func (in *NodeState) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *NodeState) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
