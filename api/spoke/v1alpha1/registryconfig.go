package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RegistryConfig tells the container runtimes of this cluster's nodes how to
// reach image registries.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=regcfg,categories=hubward
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Delivered",type=string,JSONPath=`.metadata.labels.hubward\.dev/delivered`,priority=1
// +kubebuilder:printcolumn:name="Orphaned",type=string,JSONPath=`.metadata.labels.hubward\.dev/orphaned`,priority=1
type RegistryConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the configuration that the selected nodes should have.
	Spec RegistryConfigSpec `json:"spec"`

	// Status is how far the nodes have got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status RegistryConfigStatus `json:"status,omitzero"`
}

// RegistryConfigSpec lists registries, and the nodes that should know them.
type RegistryConfigSpec struct {
	NodeConfigSpec `json:",inline"`

	// Registries are the registries to configure. Where two RegistryConfigs
	// name one registry on a node, the first by name wins.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Registries []Registry `json:"registries" patchStrategy:"merge" patchMergeKey:"name"`
}

// AnyRegistry is the name of the entry for every registry that has none of
// its own.
const AnyRegistry = "*"

// Registry is how a node reaches the images of one registry.
// +kubebuilder:validation:XValidation:rule="!has(self.fallback) || self.fallback || (has(self.mirrors) && size(self.mirrors) > 0)",message="needs at least one mirror when false, or nothing could be pulled",fieldPath=".fallback"
// +kubebuilder:validation:XValidation:rule="self.name != '*' || !(has(self.credentialsSecretRef) || has(self.clientCertSecretRef) || has(self.headers))",message="'*' would send credentials, a client certificate or headers to every registry: set them on a mirror or on a named registry",fieldPath=".name"
type Registry struct {
	// Name is the registry as image names spell it: a host with an optional
	// port, such as docker.io or registry.internal:5000. "*" stands for every
	// registry that has no entry of its own.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self == '*' || self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*|\\[[0-9a-f:]+\\])(:[1-9][0-9]{0,4})?$')`,message="must be a lower-case host with an optional port and no scheme or path, such as registry.example.com:5000, or '*' for all registries"
	Name string `json:"name"`

	// Mirrors are tried in this order, before the registry itself.
	// +listType=map
	// +listMapKey=url
	// +kubebuilder:validation:MaxItems=10
	// +optional
	Mirrors []Mirror `json:"mirrors,omitempty"`

	// Fallback, when false, forbids pulls from the registry itself, so that
	// only the mirrors serve. Absent, it is true.
	// +optional
	Fallback *bool `json:"fallback,omitempty"`

	// PlainHTTP reaches the registry itself without TLS. A mirror says so with
	// its URL's scheme.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`

	// Verify has each node prove that the mirrors work, before it writes
	// anything and now and then afterwards. Absent, the node contacts a server
	// only to check its login, on containerd before 2.1.
	// +optional
	Verify *Verify `json:"verify,omitempty"`

	// These settings apply to the registry itself; each mirror has its own.
	Connection `json:",inline"`
}

// Mirror is a server that holds a registry's images.
type Mirror struct {
	// URL is the mirror's scheme, host, and optional port and path. A path
	// with a "v2" segment is the root of the registry API, as written. Any
	// other path is a project under /v2, so https://harbor.example.com/hub
	// serves library/busybox from /v2/hub/library/busybox.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule=`self.matches('^https?://([a-zA-Z0-9]([-.]*[a-zA-Z0-9])*|\\[[0-9a-f:]+\\])(:[1-9][0-9]{0,4})?(/[a-zA-Z0-9_][-a-zA-Z0-9_.]*)*/?$')`,message="must be http:// or https://, a host, and an optional port and path, such as https://mirror.example.com/hub; a password belongs in credentialsSecretRef"
	URL string `json:"url"`

	// Capabilities are what the mirror is trusted with. Absent, they are pull
	// and resolve.
	// +listType=set
	// +kubebuilder:validation:MaxItems=3
	// +optional
	Capabilities []Capability `json:"capabilities,omitempty"`

	// AllowPullSecrets accepts that containerd and Docker offer this mirror the
	// login of each pull: a pod's pull secret, or the node's cloud token. Their
	// nodes need it for a new mirror that is http://, or that serves "*".
	// +optional
	AllowPullSecrets bool `json:"allowPullSecrets,omitempty"`

	Connection `json:",inline"`
}

// Capability is an operation that a mirror is trusted with.
// +kubebuilder:validation:Enum=pull;resolve;push
type Capability string

// The capabilities of a mirror.
const (
	// CapabilityPull fetches manifests and layers by digest.
	CapabilityPull Capability = "pull"
	// CapabilityResolve turns a tag into a digest.
	CapabilityResolve Capability = "resolve"
	// CapabilityPush uploads images.
	CapabilityPush Capability = "push"
)

// Connection is how a node proves itself to a server, and checks the server.
// +kubebuilder:validation:XValidation:rule="!(has(self.caSecretRef) && has(self.caConfigMapRef))",message="set caSecretRef or caConfigMapRef, not both"
type Connection struct {
	// CASecretRef names a Secret whose key ca.crt holds the server's CA.
	// +optional
	CASecretRef *LocalReference `json:"caSecretRef,omitempty"`

	// CAConfigMapRef names a ConfigMap whose key ca.crt holds the server's CA.
	// +optional
	CAConfigMapRef *LocalReference `json:"caConfigMapRef,omitempty"`

	// ClientCertSecretRef names a Secret with the keys tls.crt and tls.key.
	// +optional
	ClientCertSecretRef *LocalReference `json:"clientCertSecretRef,omitempty"`

	// CredentialsSecretRef names a Secret with the keys username and password,
	// or with a .dockerconfigjson that has an entry for the server.
	// +optional
	CredentialsSecretRef *LocalReference `json:"credentialsSecretRef,omitempty"`

	// InsecureSkipVerify accepts any certificate from the server.
	// +optional
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`

	// Headers are sent with every request. They are not secret.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Za-z0-9][-A-Za-z0-9_]{0,127}$'))",message="a header's name holds at most 128 letters, digits, '-' and '_'"
	// +optional
	Headers map[string]HeaderValue `json:"headers,omitempty"`
}

// HeaderValue is printable ASCII with no double quote or backslash.
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:Pattern=`^[ !#-\[\]-~]*$`
type HeaderValue string

// Verify names an image that every mirror must be able to serve.
type Verify struct {
	// Image is a repository with a tag or digest, without the registry, such
	// as library/busybox:1.36. Only its manifest is asked for.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]+([-._]+[a-z0-9]+)*(/[a-z0-9]+([-._]+[a-z0-9]+)*)*(:[A-Za-z0-9_][-A-Za-z0-9_.]{0,127})?(@sha256:[0-9a-f]{64})?$')`,message="must be a repository with an optional tag or digest, and no registry, such as library/busybox:1.36"
	Image string `json:"image"`
}

// RegistryConfigStatus says how far the nodes have got.
type RegistryConfigStatus struct {
	NodeConfigStatus `json:",inline"`
}

// RegistryConfigList is a list of RegistryConfigs.
// +kubebuilder:object:root=true
type RegistryConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RegistryConfig `json:"items"`
}

func init() { register(&RegistryConfig{}, &RegistryConfigList{}) }

// GetConditions returns the status's conditions.
func (in *RegistryConfig) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *RegistryConfig) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *RegistryConfig) GetStatus() *Status { return &in.Status.Status }

// GetNodeConfigSpec returns the part of the spec that every kind for nodes has.
func (in *RegistryConfig) GetNodeConfigSpec() *NodeConfigSpec { return &in.Spec.NodeConfigSpec }

// GetNodeConfigStatus returns the part of the status that every kind for nodes has.
func (in *RegistryConfig) GetNodeConfigStatus() *NodeConfigStatus { return &in.Status.NodeConfigStatus }
