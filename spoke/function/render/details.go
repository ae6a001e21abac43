package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Names that Pulsar's Java runtime gives a meaning.
const (
	identityClass    = "org.apache.pulsar.functions.api.utils.IdentityFunction"
	windowClass      = "org.apache.pulsar.functions.windowing.WindowFunctionExecutor"
	batchSourceClass = "org.apache.pulsar.functions.source.batch.BatchSourceExecutor"

	windowKey           = "__WINDOWCONFIGS__"
	batchSourceKey      = "__BATCHSOURCECONFIGS__"
	batchSourceClassKey = "__BATCHSOURCECLASSNAME__"
)

// describe returns what Pulsar's runtime is told about a Function.
func describe(f *spokev1.Function) (functionDetails, error) {
	s, id := &f.Spec, identify(f)
	sink, err := describeOutput(s)
	if err = cmp.Or(err, checkRuntime(s)); err != nil {
		return functionDetails{}, err
	}
	d := functionDetails{
		Tenant: id.tenant, Namespace: id.namespace, Name: id.name,
		ComponentType:        "FUNCTION",
		Runtime:              codeOf(s).runtime,
		ClassName:            s.ClassName,
		LogTopic:             s.LogTopic,
		ProcessingGuarantees: strings.ToUpper(cmp.Or(s.ProcessingGuarantee, "atleast_once")),
		AutoAck:              ptr.Deref(s.AutoAck, true),
		Parallelism:          1,
		RetainOrdering:       s.RetainOrdering,
		RetainKeyOrdering:    s.RetainKeyOrdering,
		Source:               describeInput(s),
		Sink:                 sink,
		Resources: resources{
			CPU: s.Resources.Requests.Cpu().AsApproximateFloat64(), RAM: s.Resources.Requests.Memory().Value(),
			Disk: s.Resources.Requests.StorageEphemeral().Value(),
		},
	}
	if s.ShowPreciseParallelism {
		d.Parallelism = max(1, Replicas(s, nil))
	}
	if len(s.SecretsMap) > 0 {
		d.SecretsMap = encode(s.SecretsMap)
	}
	if s.MaxMessageRetry > 0 {
		d.RetryDetails = &retryDetails{MaxMessageRetries: s.MaxMessageRetry, DeadLetterTopic: s.DeadLetterTopic}
		if s.DeadLetterTopic == "" && (s.SubscriptionName == "" || strings.Contains(s.SubscriptionName, "/")) {
			// Pulsar's own default has the subscription's name, and so its slashes.
			d.RetryDetails.DeadLetterTopic = id.join("-") + "-DLQ"
		}
	}

	switch {
	case s.Source != nil:
		err = d.asSource(s)
	case s.Sink != nil:
		d.ComponentType, d.ClassName = "SINK", identityClass
		d.Sink = sinkSpec{ClassName: s.ClassName, TypeClassName: d.Source.TypeClassName}
		d.Sink.Configs, err = configJSON("sink.sinkConfig", s.Sink.SinkConfig, nil)
	default:
		d.UserConfig, err = configJSON("funcConfig", s.FuncConfig, d.asWindow(s))
	}
	return d, err
}

func (d *functionDetails) asSource(s *spokev1.FunctionSpec) (err error) {
	d.ComponentType, d.ClassName = "SOURCE", identityClass
	d.Source = sourceSpec{ClassName: s.ClassName, TypeClassName: d.Sink.TypeClassName}
	var batch config
	if s.Source.BatchSourceConfig != nil {
		d.Source.ClassName = batchSourceClass
		batch = config{batchSourceKey: encode(s.Source.BatchSourceConfig), batchSourceClassKey: s.ClassName}
	}
	d.Source.Configs, err = configJSON("source.sourceConfig", s.Source.SourceConfig, batch)
	return err
}

// asWindow puts Pulsar's window executor in front of the function, if it has
// windows, and returns its entry for the user config. The executor acknowledges
// messages itself.
func (d *functionDetails) asWindow(s *spokev1.FunctionSpec) config {
	if s.WindowConfig == nil {
		return nil
	}
	window := *s.WindowConfig
	window.ActualWindowFunctionClassName = s.ClassName
	if window.ProcessingGuarantees == "" {
		window.ProcessingGuarantees = "ATLEAST_ONCE"
		if d.ProcessingGuarantees == "ATMOST_ONCE" {
			window.ProcessingGuarantees = d.ProcessingGuarantees
		}
	}
	if window.SlidingIntervalCount == nil && window.SlidingIntervalDurationMs == nil {
		window.SlidingIntervalCount, window.SlidingIntervalDurationMs = window.WindowLengthCount, window.WindowLengthDurationMs
	}
	if window.TimestampExtractorClassName != "" {
		window.MaxLagMs = cmp.Or(window.MaxLagMs, new(int64(0)))
		window.WatermarkEmitIntervalMs = cmp.Or(window.WatermarkEmitIntervalMs, new(int64(1000)))
	}
	d.ClassName, d.ProcessingGuarantees = windowClass, "MANUAL"
	return config{windowKey: window}
}

func describeInput(s *spokev1.FunctionSpec) sourceSpec {
	if s.Input == nil {
		return sourceSpec{}
	}
	source := sourceSpec{
		TypeClassName:                s.Input.TypeClassName,
		InputSpecs:                   consumers(s.Input),
		SubscriptionName:             s.SubscriptionName,
		SubscriptionType:             "SHARED",
		SubscriptionPosition:         strings.ToUpper(cmp.Or(s.SubscriptionPosition, "earliest")),
		TimeoutMs:                    s.Timeout,
		NegativeAckRedeliveryDelayMs: cmp.Or(s.NegativeAckRedeliveryDelayMs, s.Timeout),
		SkipToLatest:                 s.SkipToLatest,
	}
	// Most releases of Go's library take KEY_SHARED for SHARED, which keeps no order.
	if s.RetainOrdering || s.ProcessingGuarantee == "effectively_once" || s.RetainKeyOrdering && s.Golang != nil {
		source.SubscriptionType = "FAILOVER"
	} else if s.RetainKeyOrdering {
		source.SubscriptionType = "KEY_SHARED"
	}
	return source
}

// consumers has an item for each topic or pattern.
func consumers(input *spokev1.FunctionInput) map[string]consumerSpec {
	specs := map[string]consumerSpec{}
	for _, topic := range input.Topics {
		specs[topic] = consumerSpec{}
	}
	for topic, class := range input.CustomSerdeSources {
		specs[topic] = consumerSpec{SerdeClassName: class}
	}
	for topic, schema := range input.CustomSchemaSources {
		specs[topic] = consumerSpec{SchemaType: schema}
	}
	for topic, c := range input.SourceSpecs {
		spec := consumerSpec{
			SchemaType: c.SchemaType, SerdeClassName: c.SerdeClassName, IsRegexPattern: c.IsRegexPattern,
			SchemaProperties: c.SchemaProperties, ConsumerProperties: c.ConsumerProperties, CryptoSpec: describeCrypto(c.CryptoConfig),
		}
		if c.ReceiverQueueSize != nil {
			spec.ReceiverQueueSize = &queueSize{Value: *c.ReceiverQueueSize}
		}
		specs[topic] = spec
	}
	if pattern := input.TopicPattern; pattern != "" {
		spec := specs[pattern]
		spec.IsRegexPattern = true
		specs[pattern] = spec
	}
	return specs
}

func describeOutput(s *spokev1.FunctionSpec) (sinkSpec, error) {
	output := ptr.Deref(s.Output, spokev1.FunctionOutput{})
	sink := sinkSpec{
		Topic: output.Topic, TypeClassName: output.TypeClassName, SerDeClassName: output.SinkSerdeClassName, SchemaType: output.SinkSchemaType,
		ForwardSourceMessageProperty: ptr.Deref(s.ForwardSourceMessageProperty, true),
	}
	if custom, ok := output.CustomSchemaSinks[output.Topic]; ok {
		var c spokev1.ConsumerConfig
		if err := json.Unmarshal([]byte(custom), &c); err != nil {
			return sinkSpec{}, fmt.Errorf("output.customSchemaSinks must hold JSON with schemaProperties and consumerProperties: %w", err)
		}
		sink.SchemaProperties, sink.ConsumerProperties = c.SchemaProperties, c.ConsumerProperties
	}
	if p := output.ProducerConf; p != nil {
		sink.ProducerSpec = &producerSpec{
			MaxPendingMessages: p.MaxPendingMessages, MaxPendingMessagesAcrossPartitions: p.MaxPendingMessagesAcrossPartitions,
			UseThreadLocalProducers: p.UseThreadLocalProducers, BatchBuilder: p.BatchBuilder, CompressionType: p.CompressionType,
			CryptoSpec: describeCrypto(p.CryptoConfig),
		}
	}
	return sink, nil
}

func describeCrypto(c *spokev1.CryptoConfig) *cryptoSpec {
	if c == nil {
		return nil
	}
	spec := &cryptoSpec{
		CryptoKeyReaderClassName: c.CryptoKeyReaderClassName, CryptoKeyReaderConfig: "{}", ProducerEncryptionKeyName: c.EncryptionKeys,
		ProducerCryptoFailureAction: c.ProducerCryptoFailureAction, ConsumerCryptoFailureAction: c.ConsumerCryptoFailureAction,
	}
	if c.CryptoKeyReaderConfig != nil {
		spec.CryptoKeyReaderConfig = encode(c.CryptoKeyReaderConfig)
	}
	return spec
}
