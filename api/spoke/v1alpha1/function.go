package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FunctionLabel is on everything that is made for a Function, and holds the
// name of its StatefulSet.
const FunctionLabel = "hubward.dev/function"

// The conditions of a Function's parts. A part that is not wanted has none.
const (
	StatefulSetReady = "StatefulSetReady"
	ServiceReady     = "ServiceReady"
	HPAReady         = "HPAReady"
	VPAReady         = "VPAReady"

	// CleanedUp is False while a deleted Function's subscriptions are removed.
	CleanedUp = "CleanedUp"
)

// Function runs a Pulsar function or connector.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:resource:categories=hubward
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Function struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to run.
	Spec FunctionSpec `json:"spec"`

	// Status is how far it has got.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status FunctionStatus `json:"status,omitzero"`
}

// FunctionSpec is what to run. It has Function Mesh's field names. The Secrets
// and ConfigMaps that it names lie in its own namespace.
// +kubebuilder:validation:XValidation:rule="[has(self.java), has(self.python), has(self.golang)].exists_one(set, set)",message="set exactly one of java, python and golang"
// +kubebuilder:validation:XValidation:rule="has(self.className) || has(self.golang)",message="className is required for java and python"
// +kubebuilder:validation:XValidation:rule="!has(self.source) || !has(self.sink)",message="set source or sink, not both"
// +kubebuilder:validation:XValidation:rule="has(self.java) || !(has(self.source) || has(self.sink) || has(self.windowConfig))",message="source, sink and windowConfig need java"
// +kubebuilder:validation:XValidation:rule="!(has(self.source) || has(self.sink)) || !(has(self.windowConfig) || has(self.funcConfig))",message="a connector takes neither windowConfig nor funcConfig: use source.sourceConfig or sink.sinkConfig"
// +kubebuilder:validation:XValidation:rule="has(self.input) != has(self.source)",message="input is required, except with source, which takes none"
// +kubebuilder:validation:XValidation:rule="!has(self.source) || has(self.output) && has(self.output.topic)",message="a source needs output.topic"
// +kubebuilder:validation:XValidation:rule="!has(self.sink) || !has(self.output)",message="a sink takes no output"
// +kubebuilder:validation:XValidation:rule="!has(self.maxReplicas) || self.replicas <= self.maxReplicas && self.?minReplicas.orValue(1) <= self.maxReplicas",message="maxReplicas must be at least replicas and minReplicas"
// +kubebuilder:validation:XValidation:rule="has(self.maxReplicas) || !has(self.pod) || !(has(self.pod.builtinAutoscaler) || has(self.pod.autoScalingMetrics) || has(self.pod.autoScalingBehavior))",message="pod.builtinAutoscaler, pod.autoScalingMetrics and pod.autoScalingBehavior need maxReplicas"
// +kubebuilder:validation:XValidation:rule="!(self.?retainOrdering.orValue(false) && self.?retainKeyOrdering.orValue(false))",message="set retainOrdering or retainKeyOrdering, not both"
// +kubebuilder:validation:XValidation:rule="self.?processingGuarantee.orValue('none') != 'effectively_once' || !(self.?retainKeyOrdering.orValue(false) || self.?maxMessageRetry.orValue(0) > 0 || has(self.golang) || has(self.windowConfig))",message="Pulsar does not offer effectively_once with retainKeyOrdering, maxMessageRetry, golang or windowConfig"
// +kubebuilder:validation:XValidation:rule="!has(self.deadLetterTopic) || self.?maxMessageRetry.orValue(0) > 0",message="deadLetterTopic needs maxMessageRetry"
// +kubebuilder:validation:XValidation:rule="!has(self.golang) || self.?autoAck.orValue(true) || self.?processingGuarantee.orValue('none') == 'manual'",message="with golang, autoAck: false needs processingGuarantee: manual"
type FunctionSpec struct {
	// Name is the function's name in Pulsar. The default is the object's.
	// +optional
	Name string `json:"name,omitempty"`

	// Tenant is the function's Pulsar tenant. The default is public.
	// +optional
	Tenant string `json:"tenant,omitempty"`

	// Namespace is the function's Pulsar namespace. The default is default.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// ClusterName labels the function's metrics. The default is kubernetes.
	// +optional
	ClusterName string `json:"clusterName,omitempty"`

	// ClassName is the class of the function or connector.
	// +kubebuilder:validation:MinLength=1
	// +optional
	ClassName string `json:"className,omitempty"`

	FunctionCode       `json:",inline"`
	FunctionProcessing `json:",inline"`

	// FuncConfig is the user config that the function reads from its context.
	// +optional
	FuncConfig *runtime.RawExtension `json:"funcConfig,omitempty"`

	// SecretsMap gives the function secrets by name, through its context and as
	// environment variables.
	// +optional
	SecretsMap map[string]*FunctionSecret `json:"secretsMap,omitempty"`

	// Source makes this a source connector, which writes to output.topic.
	// +optional
	Source *SourceConnector `json:"source,omitempty"`

	// Sink makes this a sink connector, which reads from input.
	// +optional
	Sink *SinkConnector `json:"sink,omitempty"`

	// Pulsar says how to reach the broker.
	Pulsar PulsarConnection `json:"pulsar"`

	// PulsarPackageService is the Pulsar cluster from which the package is
	// downloaded, if that is another.
	// +optional
	PulsarPackageService *PulsarConnection `json:"pulsarPackageService,omitempty"`

	// StatefulConfig gives the function a state store.
	// +optional
	StatefulConfig *StatefulConfig `json:"statefulConfig,omitempty"`

	// Replicas is the number of pods. With maxReplicas it is the number to start
	// with. Zero stops the function, and keeps its subscriptions.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// MinReplicas is the least number of pods, unless replicas is zero. The
	// default is replicas.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// MaxReplicas turns on a HorizontalPodAutoscaler.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`

	// ShowPreciseParallelism tells the function the value of replicas, instead
	// of 1. Its pods then restart when that changes.
	// +optional
	ShowPreciseParallelism bool `json:"showPreciseParallelism,omitempty"`

	// Resources are those of the function's container, and of the containers
	// that download its package and clean up after it.
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`

	// VolumeMounts mount pod.volumes and volumeClaimTemplates in the function's container.
	// +listType=map
	// +listMapKey=mountPath
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty" patchStrategy:"merge" patchMergeKey:"mountPath"`

	// VolumeClaimTemplates give each pod claims of its own, which the spoke chart's
	// functions.persistentVolumeClaims must allow. A change replaces all pods at
	// once, and leaves the claims that exist as they are.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +optional
	VolumeClaimTemplates []FunctionClaimTemplate `json:"volumeClaimTemplates,omitempty"`

	// PersistentVolumeClaimRetentionPolicy says when those claims are deleted. By
	// default they never are.
	// +optional
	PersistentVolumeClaimRetentionPolicy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy,omitempty"`

	// Pod has the settings of the pods, and of their autoscalers.
	// +optional
	Pod FunctionPod `json:"pod,omitzero"`
}

// FunctionSecret is one key of a Secret.
type FunctionSecret struct {
	// Path is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	Path string `json:"path"`

	// Key is the key within it.
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
}

// FunctionStatus is how far a Function has got.
type FunctionStatus struct {
	Status `json:",inline"`

	// DesiredReplicas is the number of pods that the spec or the autoscaler wants.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`

	// Replicas is the number of pods that exist.
	// +optional
	Replicas int32 `json:"replicas"`

	// ReadyReplicas is the number of pods that are ready.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`

	// Selector selects the pods.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Written has, for each kind of part, a digest of what was last written and
	// of what the API server made of it. Drift is a difference from that. One more
	// digest covers what the pods were made from.
	// +optional
	Written map[string]string `json:"written,omitempty"`
}

// FunctionList is a list of Functions.
// +kubebuilder:object:root=true
type FunctionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Function `json:"items"`
}

func init() { register(&Function{}, &FunctionList{}) }

// GetConditions returns the status's conditions.
func (in *Function) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Function) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *Function) GetStatus() *Status { return &in.Status.Status }
