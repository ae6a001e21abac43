package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FunctionCode says where a function's code and its runtime are.
type FunctionCode struct {
	// Image is a runner image: Pulsar's runtime under /pulsar, with bash. The
	// default is the spoke chart's for the language.
	// +optional
	Image string `json:"image,omitempty"`

	// ImagePullPolicy is that of every image but those of pod's own containers.
	// The default is IfNotPresent.
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	// +optional
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// DownloaderImage downloads the package. The default is image.
	// +optional
	DownloaderImage string `json:"downloaderImage,omitempty"`

	// CleanupImage removes the subscriptions. The default is image.
	// +optional
	CleanupImage string `json:"cleanupImage,omitempty"`

	// ImageHasPulsarctl has no effect: a pod looks for its tools as it starts.
	// +optional
	ImageHasPulsarctl bool `json:"imageHasPulsarctl,omitempty"`

	// ImageHasGet has no effect, for the same reason.
	// +optional
	ImageHasGet bool `json:"imageHasGet,omitempty"`

	// Java runs a JAR or NAR.
	// +optional
	Java *JavaRuntime `json:"java,omitempty"`

	// Python runs a Python file, wheel or ZIP.
	// +optional
	Python *PythonRuntime `json:"python,omitempty"`

	// Golang runs a Go program.
	// +optional
	Golang *GoRuntime `json:"golang,omitempty"`

	// RuntimeFlags are options for java or python, separated by spaces.
	// +optional
	RuntimeFlags string `json:"runtimeFlags,omitempty"`
}

// JavaRuntime is a function in Java.
type JavaRuntime struct {
	// Jar is the file in the image, or the name to give to the download.
	// +kubebuilder:validation:MinLength=1
	Jar string `json:"jar"`

	// JarLocation is what to download: an HTTP URL, a package such as
	// function://public/default/enrich@v1, or a path in Pulsar's function store.
	// +optional
	JarLocation string `json:"jarLocation,omitempty"`

	// ExtraDependenciesDir is a folder whose JARs join the class path.
	// +optional
	ExtraDependenciesDir string `json:"extraDependenciesDir,omitempty"`

	// JavaOpts are options for java, one an item.
	// +listType=atomic
	// +optional
	JavaOpts []string `json:"javaOpts,omitempty"`

	// InstancePath replaces /pulsar/instances/java-instance.jar.
	// +optional
	InstancePath string `json:"instancePath,omitempty"`

	// EntryClass replaces the main class of that JAR.
	// +optional
	EntryClass string `json:"entryClass,omitempty"`

	// Log says what is logged.
	// +optional
	Log RuntimeLog `json:"log,omitzero"`
}

// PythonRuntime is a function in Python.
type PythonRuntime struct {
	// Py is the file in the image, or the name to give to the download.
	// +kubebuilder:validation:MinLength=1
	Py string `json:"py"`

	// PyLocation is what to download, in the forms of java.jarLocation.
	// +optional
	PyLocation string `json:"pyLocation,omitempty"`

	// Log says what is logged.
	// +optional
	Log RuntimeLog `json:"log,omitzero"`
}

// GoRuntime is a function in Go.
// +kubebuilder:validation:XValidation:rule="!has(self.log) || !has(self.log.logConfig)",message="golang takes no log.logConfig"
type GoRuntime struct {
	// Go is the program in the image, or the name to give to the download.
	// +kubebuilder:validation:MinLength=1
	Go string `json:"go"`

	// GoLocation is what to download, in the forms of java.jarLocation.
	// +optional
	GoLocation string `json:"goLocation,omitempty"`

	// Log says what is logged.
	// +optional
	Log RuntimeLog `json:"log,omitzero"`
}

// RuntimeLog says what a runtime logs.
type RuntimeLog struct {
	// Level is the least level that goes to the container's output. The default
	// is info. A runtime that lacks the level takes its nearest.
	// +kubebuilder:validation:Enum=all;trace;debug;info;warn;error;fatal;panic;"off"
	// +optional
	Level string `json:"level,omitempty"`

	// LogConfig is a whole configuration, for Log4j 2 or Python's logging.
	// +optional
	LogConfig *LogConfig `json:"logConfig,omitempty"`

	// JavaLog4JConfigFileType is the format of logConfig. The default is xml.
	// +kubebuilder:validation:Enum=xml;yaml
	// +optional
	JavaLog4JConfigFileType string `json:"javaLog4JConfigFileType,omitempty"`
}

// LogConfig is one key of a ConfigMap.
type LogConfig struct {
	// Name of the ConfigMap.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`

	// Key within it.
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
}

// SourceConnector configures a source.
type SourceConnector struct {
	// SourceConfig is the connector's own configuration.
	// +optional
	SourceConfig *runtime.RawExtension `json:"sourceConfig,omitempty"`

	// BatchSourceConfig is required for a batch source.
	// +optional
	BatchSourceConfig *BatchSourceConfig `json:"batchSourceConfig,omitempty"`
}

// BatchSourceConfig says when a batch source looks for work.
type BatchSourceConfig struct {
	// DiscoveryTriggererClassName is the class that decides.
	DiscoveryTriggererClassName string `json:"discoveryTriggererClassName"`

	// DiscoveryTriggererConfig is its configuration.
	// +optional
	DiscoveryTriggererConfig *runtime.RawExtension `json:"discoveryTriggererConfig,omitempty"`
}

// SinkConnector configures a sink.
type SinkConnector struct {
	// SinkConfig is the connector's own configuration.
	// +optional
	SinkConfig *runtime.RawExtension `json:"sinkConfig,omitempty"`
}
