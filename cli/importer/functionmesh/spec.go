package functionmesh

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/pulsar"
)

// connectorImage is what Function Mesh gives a connector that names no image. It
// has the built-in connectors, which a runner image lacks.
const connectorImage = "docker.io/streamnative/pulsar-all:2.10.0.0-rc10"

// foreign are the fields of Hubward's Function that each kind lacks. Function
// Mesh's API prunes them, and they must not come into effect here.
var foreign = map[string][]string{
	function: {"source", "sink", "negativeAckRedeliveryDelayMs"},
	sink: {
		"source", "sink", "output", "funcConfig", "windowConfig", "forwardSourceMessageProperty", "maxPendingAsyncRequests", "skipToLatest",
		"volumeClaimTemplates", "persistentVolumeClaimRetentionPolicy",
	},
	source: {
		"source", "sink", "input", "funcConfig", "windowConfig", "maxPendingAsyncRequests", "skipToLatest", "autoAck", "timeout",
		"negativeAckRedeliveryDelayMs", "maxMessageRetry", "deadLetterTopic", "retainOrdering", "retainKeyOrdering",
		"subscriptionName", "subscriptionPosition", "cleanupSubscription", "volumeClaimTemplates", "persistentVolumeClaimRetentionPolicy",
	},
}

// unsupported says why a spec cannot carry over at all, if it cannot.
func unsupported(kind string, spec manifest.Field) string {
	switch {
	case spec.At("genericRuntime").Set() && !spec.At("java").Set() && !spec.At("python").Set() && !spec.At("golang").Set():
		return "its genericRuntime has no counterpart; Hubward runs java, python and golang"
	case kind == function && (spec.At("sourceConfig").Set() || spec.At("sinkConfig").Set()):
		return "its sourceConfig or sinkConfig puts a connector inside the function, which Hubward cannot; split it into a Function and a Source or Sink, with a topic between them"
	}
	return ""
}

// convertSpec converts the fields that differ, and takes the rest by their names.
func convertSpec(kind string, spec manifest.Field) spokev1.FunctionSpec {
	for _, key := range foreign[kind] {
		spec.At(key).Dismiss("a %s has no such field, so it had no effect", kind)
	}
	sourceOf, sinkOf := takeConnector(kind, spec)
	convertCode(spec)
	convertConnections(spec)
	convertTopics(kind, spec)
	convertScaling(spec)
	convertVolumes(spec)
	convertUnsupported(spec)

	s := manifest.Take[spokev1.FunctionSpec](spec)
	s.Source, s.Sink = sourceOf, sinkOf
	if s.Replicas == nil {
		s.Replicas = s.MinReplicas
	}
	if s.Java == nil {
		return s
	}
	s.Java.JavaOpts = splitOptions(s.Java.JavaOpts, spec.At("java", "javaOpts"))
	if s.Input != nil && s.Input.TypeClassName == "" || s.Output != nil && s.Output.Topic != "" && s.Output.TypeClassName == "" {
		spec.Note(`a missing typeClassName is the type that the class declares, where Function Mesh's webhook wrote "[B"`)
	}
	if kind != function && s.Image == "" && s.Java.JarLocation == "" {
		s.Image = connectorImage
		spec.At("image").Note("becomes %s, which Function Mesh used in its absence", connectorImage)
	}
	if kind == source && s.Output != nil {
		s.Output.ProducerConf = cmp.Or(s.Output.ProducerConf, &spokev1.ProducerConfig{
			MaxPendingMessages: 1000, MaxPendingMessagesAcrossPartitions: 1000, UseThreadLocalProducers: true, // as the webhook writes
		})
	}
	return s
}

// convertUnsupported deals with the fields for which the spoke would refuse the Function.
func convertUnsupported(spec manifest.Field) {
	s := manifest.Peek[spokev1.FunctionSpec](spec)
	for _, unsupported := range pulsar.Check(&s) {
		switch field := spec.At(unsupported.Path...); {
		case !field.Present():
		case unsupported.Ignored:
			field.Drop("%s", unsupported.Why)
		default:
			field.Refuse("cannot work, since %s", unsupported.Why)
		}
	}
}

func takeConnector(kind string, spec manifest.Field) (*spokev1.SourceConnector, *spokev1.SinkConnector) {
	const unread = "Function Mesh does not read it; className and java.jar name the connector"
	switch kind {
	case source:
		spec.At("sourceType").Dismiss(unread)
		return &spokev1.SourceConnector{
			SourceConfig:      manifest.Take[*runtime.RawExtension](spec.At("sourceConfig")),
			BatchSourceConfig: manifest.Take[*spokev1.BatchSourceConfig](spec.At("batchSourceConfig")),
		}, nil
	case sink:
		spec.At("sinkType").Dismiss(unread)
		return nil, &spokev1.SinkConnector{SinkConfig: manifest.Take[*runtime.RawExtension](spec.At("sinkConfig"))}
	}
	return nil, nil
}

func convertCode(spec manifest.Field) {
	spec.At("genericRuntime").Dismiss("the other runtime beside it is the one that runs")
	for _, language := range []string{"java", "python", "golang"} {
		log := spec.At(language, "log")
		if format := log.At("format"); manifest.Peek[string](format) == "text" {
			format.Dismiss("text is what a runtime logs")
		} else {
			format.Drop("a runtime logs text, unless log.logConfig has a configuration that says otherwise")
		}
		log.At("rotatePolicy").Drop("a runtime logs to its container's output, which the kubelet rotates")
	}
	spec.At("golang", "log", "logConfig").Dismiss("Go's runtime takes no configuration of its log")
	if flags := spec.At("runtimeFlags"); flags.Set() {
		flags.Note("Hubward passes these to java or python, which Function Mesh did not; check that they are right")
	}

	state := spec.At("statefulConfig")
	if !state.At("pulsar").Present() {
		state.Dismiss("it names no store")
	}
	state.At("pulsar", "javaProvider", "config").Dismiss("Function Mesh does not pass it on")
}

// splitOptions does what the shell does to which Function Mesh hands javaOpts.
func splitOptions(options []string, field manifest.Field) (words []string) {
	for i, option := range options {
		if strings.ContainsAny(option, "\"'`\\$") {
			field.Warn("item %d has quotes, a backslash or a $, which a shell read in Function Mesh; here it is one argument, as written", i)
			words = append(words, option)
		} else {
			words = append(words, strings.Fields(option)...)
		}
	}
	return words
}
