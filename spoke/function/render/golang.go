package render

import (
	"slices"

	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// goConf is the part of pulsar-function-go's conf.Conf that is the same for
// every pod. It takes Function.proto's enums by number.
type goConf struct {
	FuncID                      string `json:"funcID"`
	FuncVersion                 string `json:"funcVersion"`
	MaxBufTuples                int    `json:"maxBufTuples"`
	Port                        int32  `json:"port"`
	MetricsPort                 int32  `json:"metricsPort"`
	ExpectedHealthCheckInterval int    `json:"expectedHealthCheckInterval"`
	ClusterName                 string `json:"clusterName"`
	StateStorageServiceURL      string `json:"stateStorageServiceUrl,omitempty"`

	Tenant               string `json:"tenant"`
	NameSpace            string `json:"nameSpace"`
	Name                 string `json:"name"`
	Runtime              int    `json:"runtime"`
	LogTopic             string `json:"logTopic,omitempty"`
	ProcessingGuarantees int    `json:"processingGuarantees"`
	AutoAck              bool   `json:"autoAck"`
	Parallelism          int32  `json:"parallelism"`
	UserConfig           string `json:"userConfig,omitempty"`
	SecretsMap           string `json:"secretsMap,omitempty"`

	SubscriptionName     string            `json:"subscriptionName,omitempty"`
	SubscriptionType     int               `json:"subscriptionType"`
	SubscriptionPosition int               `json:"subscriptionPosition"`
	SourceInputSpecs     map[string]string `json:"sourceInputSpecs"`
	SinkTopic            string            `json:"sinkSpecsTopic,omitempty"`
	SinkSchemaType       string            `json:"sinkSchemaType,omitempty"`

	// A function built on an older library reads one input, from these.
	SourceTopic       string `json:"sourceSpecsTopic,omitempty"`
	SourceSchemaType  string `json:"sourceSchemaType,omitempty"`
	ReceiverQueueSize int32  `json:"receiverQueueSize,omitempty"`

	resources
}

// Function.proto's enums, in the order of their numbers.
var (
	guarantees            = []string{"ATLEAST_ONCE", "ATMOST_ONCE", "EFFECTIVELY_ONCE", "MANUAL"}
	subscriptionTypes     = []string{"SHARED", "FAILOVER", "KEY_SHARED"}
	subscriptionPositions = []string{"LATEST", "EARLIEST"}
)

const goRuntime = 3

func goConfOf(f *spokev1.Function, d functionDetails) goConf {
	conf := goConf{
		FuncID: Name(f.Name), FuncVersion: functionVersion, MaxBufTuples: maxBufferedTuples,
		Port: grpcPort.ContainerPort, MetricsPort: metricsPort.ContainerPort, ExpectedHealthCheckInterval: -1,
		ClusterName: identify(f).cluster,

		Tenant: d.Tenant, NameSpace: d.Namespace, Name: d.Name, Runtime: goRuntime, LogTopic: d.LogTopic,
		ProcessingGuarantees: slices.Index(guarantees, d.ProcessingGuarantees),
		AutoAck:              d.AutoAck, Parallelism: d.Parallelism, UserConfig: d.UserConfig, SecretsMap: d.SecretsMap,

		SubscriptionName:     d.Source.SubscriptionName,
		SubscriptionType:     slices.Index(subscriptionTypes, d.Source.SubscriptionType),
		SubscriptionPosition: slices.Index(subscriptionPositions, d.Source.SubscriptionPosition),
		SourceInputSpecs:     map[string]string{},
		SinkTopic:            d.Sink.Topic, SinkSchemaType: d.Sink.SchemaType,

		resources: d.Resources,
	}
	if state := f.Spec.StatefulConfig; state != nil {
		conf.StateStorageServiceURL = state.Pulsar.ServiceURL
	}
	for topic, spec := range d.Source.InputSpecs {
		conf.SourceInputSpecs[topic] = encode(spec)
		if len(d.Source.InputSpecs) == 1 {
			conf.SourceTopic, conf.SourceSchemaType = topic, spec.SchemaType
			conf.ReceiverQueueSize = ptr.Deref(spec.ReceiverQueueSize, queueSize{}).Value
		}
	}
	return conf
}
