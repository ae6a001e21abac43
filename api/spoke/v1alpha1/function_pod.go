package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
)

// FunctionPod has the settings of a Function's pods. What goes beyond a
// restricted pod needs the consent of the spoke chart's `functions` values.
// +kubebuilder:validation:XValidation:rule="!has(self.builtinAutoscaler) || !has(self.autoScalingMetrics)",message="set builtinAutoscaler or autoScalingMetrics, not both"
type FunctionPod struct {
	// Labels go on the pods.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations go on the pods.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// NodeSelector is the pods'.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Affinity is the pods'.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// DisableDefaultAffinity drops the pods' preference for different nodes.
	// +optional
	DisableDefaultAffinity bool `json:"disableDefaultAffinity,omitempty"`

	// Tolerations are the pods'.
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// SecurityContext is the pods'. What it leaves open is filled in to pass
	// Pod Security's restricted level, as the runner images' user 10000.
	// +optional
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`

	// ServiceAccountName is the pods'. Without it they get no token.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// TerminationGracePeriodSeconds is the pods'.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	// +optional
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`

	// ImagePullSecrets are the pods'.
	// +listType=atomic
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Env is added to the environment of the function, its downloader and its
	// clean-up. As in any container, $(NAME) in a value is expanded.
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// Volumes are the pods'.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Volumes []FunctionVolume `json:"volumes,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// InitContainers run before the package is downloaded.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	InitContainers []FunctionContainer `json:"initContainers,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// Sidecars run beside the function.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Sidecars []FunctionContainer `json:"sidecars,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// Liveness restarts a function whose metrics port stops answering. Without it, a
	// Java function is restarted only if it has closed that port.
	// +optional
	Liveness *FunctionLiveness `json:"liveness,omitempty"`

	// StartupProbe is that of the function's container.
	// +optional
	StartupProbe *corev1.Probe `json:"startupProbe,omitempty"`

	// BuiltinAutoscaler has at most one rule for CPU and one for memory. Each
	// aims at a share of the limit, or of the request if there is no limit. The
	// default is AverageUtilizationCPUPercent80.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="size(self) < 2 || self.exists_one(rule, rule.contains('CPU'))",message="takes at most one rule for CPU and one for memory"
	// +optional
	BuiltinAutoscaler []AutoscalerRule `json:"builtinAutoscaler,omitempty"`

	// AutoScalingMetrics are the HorizontalPodAutoscaler's metrics.
	// +listType=atomic
	// +optional
	AutoScalingMetrics []autoscalingv2.MetricSpec `json:"autoScalingMetrics,omitempty"`

	// AutoScalingBehavior is the HorizontalPodAutoscaler's behavior.
	// +optional
	AutoScalingBehavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"autoScalingBehavior,omitempty"`

	// VPA turns on a VerticalPodAutoscaler, which the cluster must have installed.
	// +optional
	VPA *FunctionVPA `json:"vpa,omitempty"`
}

// AutoscalerRule is a resource, and the percentage of it to aim at.
// +kubebuilder:validation:MaxLength=40
// +kubebuilder:validation:Enum=AverageUtilizationCPUPercent20;AverageUtilizationCPUPercent50;AverageUtilizationCPUPercent80;AverageUtilizationMemoryPercent20;AverageUtilizationMemoryPercent50;AverageUtilizationMemoryPercent80
type AutoscalerRule string

// FunctionVPA is a VerticalPodAutoscaler's spec, without its target.
type FunctionVPA struct {
	// UpdatePolicy says how advice reaches the pods.
	// +optional
	UpdatePolicy *vpav1.PodUpdatePolicy `json:"updatePolicy,omitempty"`

	// ResourcePolicy bounds the advice.
	// +optional
	ResourcePolicy *vpav1.PodResourcePolicy `json:"resourcePolicy,omitempty"`
}

// FunctionLiveness is the timing of a liveness probe.
type FunctionLiveness struct {
	// PeriodSeconds is the time between probes, and each one's timeout. Zero
	// turns the probe off.
	// +kubebuilder:validation:Minimum=0
	// +optional
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`

	// InitialDelaySeconds is the time before the first.
	// +kubebuilder:validation:Minimum=0
	// +optional
	InitialDelaySeconds int32 `json:"initialDelaySeconds,omitempty"`

	// FailureThreshold is the number of failures in a row that restart the pod.
	// +kubebuilder:validation:Minimum=0
	// +optional
	FailureThreshold int32 `json:"failureThreshold,omitempty"`

	// SuccessThreshold can only be 1 for liveness.
	// +kubebuilder:validation:Enum=0;1
	// +optional
	SuccessThreshold int32 `json:"successThreshold,omitempty"`
}

// FunctionVolume is a pod's volume, of the kinds whose reach can be checked.
// +kubebuilder:validation:XValidation:rule="[has(self.emptyDir), has(self.secret), has(self.configMap), has(self.downwardAPI), has(self.persistentVolumeClaim), has(self.hostPath)].filter(set, set).size() <= 1",message="a volume has one source"
type FunctionVolume struct {
	// Name is what mounts refer to.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('hubward-')",message="names that start with hubward- are reserved"
	Name string `json:"name"`

	// EmptyDir is a scratch folder. It is the default.
	// +optional
	EmptyDir *corev1.EmptyDirVolumeSource `json:"emptyDir,omitempty"`

	// Secret has a Secret's keys as files.
	// +optional
	Secret *corev1.SecretVolumeSource `json:"secret,omitempty"`

	// ConfigMap has a ConfigMap's keys as files.
	// +optional
	ConfigMap *corev1.ConfigMapVolumeSource `json:"configMap,omitempty"`

	// DownwardAPI has the pod's own fields as files.
	// +optional
	DownwardAPI *corev1.DownwardAPIVolumeSource `json:"downwardAPI,omitempty"`

	// PersistentVolumeClaim is one that functions.persistentVolumeClaims allows.
	// +optional
	PersistentVolumeClaim *corev1.PersistentVolumeClaimVolumeSource `json:"persistentVolumeClaim,omitempty"`

	// HostPath needs functions.podSecurity: privileged.
	// +optional
	HostPath *corev1.HostPathVolumeSource `json:"hostPath,omitempty"`
}

// FunctionClaimTemplate is a StatefulSet's claim template, without the fields that
// would reach a volume or a snapshot of somebody else's.
type FunctionClaimTemplate struct {
	// Metadata names the volume.
	Metadata FunctionClaimMetadata `json:"metadata"`

	// Spec is what each claim asks for.
	Spec FunctionClaimSpec `json:"spec"`
}

// FunctionClaimMetadata is the metadata of a template's claims.
type FunctionClaimMetadata struct {
	// Name is what mounts refer to. A claim's name is this and its pod's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('hubward-')",message="names that start with hubward- are reserved"
	Name string `json:"name"`

	// Labels go on the claims, if functions.podMetadata allows their keys.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations go on the claims, on the same terms.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// FunctionClaimSpec asks for a new volume. Each field is that of a PersistentVolumeClaim.
type FunctionClaimSpec struct {
	// AccessModes are the ways in which it can be mounted.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:Enum=ReadWriteOnce;ReadWriteOncePod;ReadWriteMany;ReadOnlyMany
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes"`

	// Resources has its size, in requests.storage.
	// +kubebuilder:validation:XValidation:rule="has(self.requests) && 'storage' in self.requests",message="set requests.storage"
	Resources corev1.VolumeResourceRequirements `json:"resources"`

	// StorageClassName is its class. The default is the cluster's.
	// +optional
	StorageClassName *string `json:"storageClassName,omitempty"`
}

// FunctionContainer is a container, without the probes and hooks that would
// double the size of the CRD. Each field is that of a pod's container.
type FunctionContainer struct {
	// Name of the container.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="!(self in ['pulsar-function', 'pulsar-source', 'pulsar-sink', 'downloader'])",message="this name is reserved"
	Name string `json:"name"`

	// Image to run.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`

	// ImagePullPolicy says when to pull it.
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	// +optional
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// Command replaces the image's entrypoint.
	// +listType=atomic
	// +optional
	Command []string `json:"command,omitempty"`

	// Args follow it.
	// +listType=atomic
	// +optional
	Args []string `json:"args,omitempty"`

	// WorkingDir replaces the image's.
	// +optional
	WorkingDir string `json:"workingDir,omitempty"`

	// Ports are those that it listens on.
	// +listType=atomic
	// +optional
	Ports []corev1.ContainerPort `json:"ports,omitempty"`

	// Env is its environment.
	// +listType=map
	// +listMapKey=name
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty" patchStrategy:"merge" patchMergeKey:"name"`

	// EnvFrom adds whole Secrets and ConfigMaps to that.
	// +listType=atomic
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// Resources are its requests and limits.
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`

	// VolumeMounts mount the pod's volumes.
	// +listType=map
	// +listMapKey=mountPath
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty" patchStrategy:"merge" patchMergeKey:"mountPath"`

	// SecurityContext is filled in to pass Pod Security's restricted level.
	// +optional
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
}
