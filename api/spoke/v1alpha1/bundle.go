package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AnyBundle is a Bundle or a ClusterBundle.
// +kubebuilder:object:generate=false
type AnyBundle interface {
	Object
	GetBundleSpec() *BundleSpec
	GetBundleStatus() *BundleStatus

	// GetTargetNamespace returns the namespace of the objects that name none.
	GetTargetNamespace() string
}

// Bundle applies manifests, a Helm chart or an OCI artifact in its own namespace,
// with the rights of that namespace's administrator.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=hubward
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objectCount`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Bundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to apply.
	Spec BundleSpec `json:"spec"`

	// Status says whether it is applied and healthy.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status BundleStatus `json:"status,omitzero"`
}

// BundleSpec is a source of objects, and how to apply them.
// +kubebuilder:validation:XValidation:rule="[has(self.manifests), has(self.chart), has(self.artifact)].filter(set, set).size() == 1",message="set exactly one of manifests, chart and artifact"
type BundleSpec struct {
	// Manifests are whole objects, in any order. A Secret among them may have no
	// data; name it in secrets instead.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5000
	// +optional
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`

	// Chart is a Helm chart, which becomes a Helm release.
	// +optional
	Chart *Chart `json:"chart,omitempty"`

	// Artifact is an OCI artifact of YAML files or a Kustomization.
	// +optional
	Artifact *Artifact `json:"artifact,omitempty"`

	// Secrets are copied into the target namespace, as objects of the bundle.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Secrets []BundleSecret `json:"secrets,omitempty"`

	// TakeOver says what happens to an object or a Helm release that is already
	// there. Never fails the bundle, IfSame takes it if that changes nothing, and
	// Always takes it. No bundle takes an object from another. Absent, it is Never.
	// +optional
	TakeOver TakeOver `json:"takeOver,omitempty"`

	// DependsOn names what must be Ready on the same cluster before a new version
	// of the bundle is applied.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// Patches change the rendered objects, in this order. Overrides merge them by name.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Patches []BundlePatch `json:"patches,omitempty" patchMergeKey:"name" patchStrategy:"merge"`

	// IgnoreFields names fields that are set when an object is created, and are then
	// left to others.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	IgnoreFields []IgnoredFields `json:"ignoreFields,omitempty"`

	// HealthChecks replace the built-in check for some kinds.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// Timeout is how long the objects may take to become healthy, and a Helm hook to
	// finish, before the bundle counts as failed. Absent, it is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 5m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// TakeOver says what a bundle does with an object that it did not create.
// +kubebuilder:validation:Enum=Never;IfSame;Always
type TakeOver string

// The ways to treat an object that is already there.
const (
	TakeOverNever  TakeOver = "Never"
	TakeOverIfSame TakeOver = "IfSame"
	TakeOverAlways TakeOver = "Always"
)

// BundleSecret is a Secret that a bundle copies.
type BundleSecret struct {
	// Name is the Secret to copy. In a policy it is shared, and lies in the policy's
	// namespace, or in the hub's for a cluster-scoped policy. In a bundle that is applied
	// by hand it lies in the bundle's namespace, or in the spoke's.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// TargetName is the name of the copy. Absent, it is the same as name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	TargetName string `json:"targetName,omitempty"`

	// TargetNamespace is the namespace of the copy. Absent, it is the bundle's target namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	TargetNamespace string `json:"targetNamespace,omitempty"`
}

// Dependency names an object of a kind that a policy delivers.
type Dependency struct {
	// Kind is the kind on the cluster, such as ClusterBundle or RegistryConfig.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="!self.endsWith('Policy')",message="name the kind that the policy delivers, such as ClusterBundle for a ClusterBundlePolicy"
	Kind string `json:"kind"`

	// Namespace is that of a namespaced kind. Absent, it is the bundle's target
	// namespace. A Bundle can name no other.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name of the object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// BundlePatch is a patch as Kustomize has them.
type BundlePatch struct {
	// Name identifies the patch for overrides and in messages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Target selects the objects. Absent, the patch must name one by its kind and name.
	// +optional
	Target *ObjectSelector `json:"target,omitempty"`

	// Patch is a strategic merge patch, or a list of JSON patch operations, as YAML or JSON.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	Patch string `json:"patch"`
}

// ObjectSelector selects the objects of a bundle that match all of its fields, as in Kustomize.
type ObjectSelector struct {
	// Group is a regular expression for the whole API group.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Group string `json:"group,omitempty"`

	// Version is one for the API version.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Version string `json:"version,omitempty"`

	// Kind is one for the kind.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace is one for the namespace.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is one for the name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// LabelSelector selects by label, as in app=shop,tier!=cache.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`

	// AnnotationSelector selects by annotation, in the same way.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// IgnoredFields are fields of some objects.
type IgnoredFields struct {
	// Target selects the objects. Absent, it selects all.
	// +optional
	Target *ObjectSelector `json:"target,omitempty"`

	// Paths are JSON pointers, such as /spec/replicas.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^/.+`
	Paths []string `json:"paths"`
}

// HealthCheck evaluates the objects of one kind with CEL. An expression sees the
// object's top-level fields, such as metadata and status, as variables.
type HealthCheck struct {
	// APIVersion is the kind's group and version. The check applies to every version.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	APIVersion string `json:"apiVersion"`

	// Kind of the objects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Current is true of a healthy object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Current string `json:"current"`

	// Failed is true of an object that has failed. It is evaluated first.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Failed string `json:"failed,omitempty"`
}

// BundleList is a list of Bundles.
// +kubebuilder:object:root=true
type BundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Bundle `json:"items"`
}

func init() { register(&Bundle{}, &BundleList{}) }

// GetConditions returns the status's conditions.
func (in *Bundle) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Bundle) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *Bundle) GetStatus() *Status { return &in.Status.Status }

// GetBundleSpec returns the spec.
func (in *Bundle) GetBundleSpec() *BundleSpec { return &in.Spec }

// GetBundleStatus returns the status.
func (in *Bundle) GetBundleStatus() *BundleStatus { return &in.Status }

// GetTargetNamespace returns the Bundle's own namespace.
func (in *Bundle) GetTargetNamespace() string { return in.Namespace }
