package v1alpha1

// RecommenderName is a kind of advice.
// +kubebuilder:validation:Enum=Resource;Replicas;HPA;IdleNode;Volume;Service
// +kubebuilder:validation:MaxLength=16
type RecommenderName string

// The recommenders.
const (
	RecommenderResource RecommenderName = "Resource"
	RecommenderReplicas RecommenderName = "Replicas"
	RecommenderHPA      RecommenderName = "HPA"
	RecommenderIdleNode RecommenderName = "IdleNode"
	RecommenderVolume   RecommenderName = "Volume"
	RecommenderService  RecommenderName = "Service"
)

// Recommender is a kind of advice, with its settings.
// +kubebuilder:validation:XValidation:rule="self.name != 'Resource' || !has(self.config) || self.config.all(k, k in ['preset', 'limits', 'cpu-request-percentile', 'mem-request-percentile', 'cpu-request-margin-fraction', 'mem-request-margin-fraction', 'cpu-target-utilization', 'mem-target-utilization', 'cpu-model-history-length', 'mem-model-history-length', 'min-history-length', 'oom-protection', 'oom-bump-ratio', 'oom-history-length'])",message="the config of Resource takes only: preset, limits, cpu-request-percentile, mem-request-percentile, cpu-request-margin-fraction, mem-request-margin-fraction, cpu-target-utilization, mem-target-utilization, cpu-model-history-length, mem-model-history-length, min-history-length, oom-protection, oom-bump-ratio, oom-history-length"
// +kubebuilder:validation:XValidation:rule="self.name != 'Replicas' || !has(self.config) || self.config.all(k, k in ['cpu-percentile', 'mem-percentile', 'cpu-target-utilization', 'mem-target-utilization', 'default-min-replicas', 'workload-min-replicas', 'history-length', 'min-history-length'])",message="the config of Replicas takes only: cpu-percentile, mem-percentile, cpu-target-utilization, mem-target-utilization, default-min-replicas, workload-min-replicas, history-length, min-history-length"
// +kubebuilder:validation:XValidation:rule="self.name != 'HPA' || !has(self.config) || self.config.all(k, k in ['cpu-percentile', 'default-min-replicas', 'min-cpu-usage-threshold', 'fluctuation-threshold', 'min-cpu-target-utilization', 'max-cpu-target-utilization', 'max-replicas-factor', 'history-length', 'min-history-length'])",message="the config of HPA takes only: cpu-percentile, default-min-replicas, min-cpu-usage-threshold, fluctuation-threshold, min-cpu-target-utilization, max-cpu-target-utilization, max-replicas-factor, history-length, min-history-length"
// +kubebuilder:validation:XValidation:rule="self.name != 'IdleNode' || !has(self.config) || self.config.all(k, k in ['cpu-request-utilization', 'memory-request-utilization', 'cpu-usage-utilization', 'memory-usage-utilization', 'cpu-percentile', 'memory-percentile', 'history-length', 'min-history-length', 'unused-for'])",message="the config of IdleNode takes only: cpu-request-utilization, memory-request-utilization, cpu-usage-utilization, memory-usage-utilization, cpu-percentile, memory-percentile, history-length, min-history-length, unused-for"
// +kubebuilder:validation:XValidation:rule="self.name != 'Service' || !has(self.config) || self.config.all(k, k in ['net-receive-bytes', 'net-transfer-bytes', 'net-receive-percentile', 'net-transfer-percentile', 'history-length', 'min-history-length', 'unused-for'])",message="the config of Service takes only: net-receive-bytes, net-transfer-bytes, net-receive-percentile, net-transfer-percentile, history-length, min-history-length, unused-for"
// +kubebuilder:validation:XValidation:rule="self.name != 'Volume' || !has(self.config) || self.config.all(k, k == 'unused-for')",message="the config of Volume takes only: unused-for"
type Recommender struct {
	// Name is Resource for containers' requests and limits, Replicas, HPA for
	// an autoscaler's bounds, or IdleNode, Volume or Service for what is unused.
	Name RecommenderName `json:"name"`

	// Config holds settings, under Crane's names where it has them. Each has a
	// default.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k == 'preset') || self[k] in ['default', 'cautious'])",message="preset is default or cautious"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k == 'limits') || self[k] in ['scale-cpu', 'scale', 'set', 'keep'])",message="limits is scale-cpu, scale, set or keep"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k == 'oom-protection') || self[k] in ['true', 'false'])",message="oom-protection is true or false, in quotes"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-percentile') || k in ['cpu-target-utilization', 'mem-target-utilization']) || self[k].matches('^(0[.]0?[1-9][0-9]*|1([.]0+)?)$'))",message="a percentile, cpu-target-utilization and mem-target-utilization are fractions from 0.01 to 1, such as 0.95"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-request-utilization') || k.endsWith('-usage-utilization')) || self[k].matches('^(0([.][0-9]+)?|1([.]0+)?)$'))",message="a node's utilization is a fraction from 0 to 1, such as 0.1"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-cpu-target-utilization')) || self[k].matches('^([1-9][0-9]?|100)$'))",message="min-cpu-target-utilization and max-cpu-target-utilization are whole percentages from 1 to 100"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-replicas')) || self[k].matches('^([1-9][0-9]{0,4})$'))",message="a number of replicas is a whole number from 1 to 99999"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-ratio') || k.endsWith('-factor')) || self[k].matches('^([1-9][0-9]?([.][0-9]+)?)$'))",message="a ratio or factor is at least 1 and under 100, such as 1.2"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-fraction')) || self[k].matches('^([0-9]([.][0-9]+)?)$'))",message="a margin fraction is at least 0 and under 10, such as 0.15"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-threshold') || k.endsWith('-bytes')) || self[k].matches('^([0-9]{1,12}([.][0-9]+)?)$'))",message="a threshold or a number of bytes is a plain number, such as 1.5"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k.endsWith('-length')) || (self[k].matches('^([0-9]{1,6}(h|m|s))+$') && duration(self[k]) >= duration('10m') && duration(self[k]) <= duration('2160h')))",message="a history's length is a duration from 10m to 2160h, such as 168h"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !(k == 'unused-for') || self[k].matches('^([0-9]{1,5}(h|m|s))+$'))",message="unused-for is a duration in hours, minutes or seconds, such as 168h"
	// +optional
	Config map[string]ConfigValue `json:"config,omitempty"`
}

// ConfigValue is a number, a duration or a word.
// +kubebuilder:validation:MaxLength=24
type ConfigValue string
