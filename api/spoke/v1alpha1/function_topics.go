package v1alpha1

// FunctionProcessing says what a function reads and writes, and how.
type FunctionProcessing struct {
	// Input is what it reads.
	// +optional
	Input *FunctionInput `json:"input,omitempty"`

	// Output is where its results go.
	// +optional
	Output *FunctionOutput `json:"output,omitempty"`

	// LogTopic gets what the function logs.
	// +optional
	LogTopic string `json:"logTopic,omitempty"`

	// LogTopicAgent has no effect: the runtime itself always writes to logTopic.
	// +kubebuilder:validation:Enum=runtime;sidecar
	// +optional
	LogTopicAgent string `json:"logTopicAgent,omitempty"`

	// ProcessingGuarantee is how often a message takes effect. The default is
	// atleast_once.
	// +kubebuilder:validation:Enum=atleast_once;atmost_once;effectively_once;manual
	// +optional
	ProcessingGuarantee string `json:"processingGuarantee,omitempty"`

	// AutoAck has the runtime acknowledge messages. The default is true.
	// +optional
	AutoAck *bool `json:"autoAck,omitempty"`

	// Timeout is the time in milliseconds after which a message that was not
	// acknowledged comes again. Pulsar takes no less than 1000.
	// +kubebuilder:validation:XValidation:rule="self == 0 || self >= 1000",message="must be 0, or at least 1000 milliseconds"
	// +optional
	Timeout int32 `json:"timeout,omitempty"`

	// NegativeAckRedeliveryDelayMs is the time after which a message that failed
	// comes again. The default is timeout, or else Pulsar's minute.
	// +kubebuilder:validation:Minimum=0
	// +optional
	NegativeAckRedeliveryDelayMs int32 `json:"negativeAckRedeliveryDelayMs,omitempty"`

	// MaxMessageRetry is how often a message comes again before it goes to the
	// dead-letter topic. Zero means without end. It needs java or python, and
	// does not work with retainOrdering.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxMessageRetry int32 `json:"maxMessageRetry,omitempty"`

	// DeadLetterTopic gets the messages that used up their retries.
	// +optional
	DeadLetterTopic string `json:"deadLetterTopic,omitempty"`

	// RetainOrdering processes each partition in order, on one pod.
	// +optional
	RetainOrdering bool `json:"retainOrdering,omitempty"`

	// RetainKeyOrdering processes each key's messages in order.
	// +optional
	RetainKeyOrdering bool `json:"retainKeyOrdering,omitempty"`

	// ForwardSourceMessageProperty copies a message's properties to its result.
	// The default is true.
	// +optional
	ForwardSourceMessageProperty *bool `json:"forwardSourceMessageProperty,omitempty"`

	// MaxPendingAsyncRequests bounds a Java function's unfinished futures.
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxPendingAsyncRequests *int32 `json:"maxPendingAsyncRequests,omitempty"`

	// SubscriptionName is the subscription on each input. The default is
	// tenant/namespace/name.
	// +optional
	SubscriptionName string `json:"subscriptionName,omitempty"`

	// SubscriptionPosition is where a new subscription starts. The default is
	// earliest.
	// +kubebuilder:validation:Enum=earliest;latest
	// +optional
	SubscriptionPosition string `json:"subscriptionPosition,omitempty"`

	// SkipToLatest drops the backlog whenever a pod starts. It needs java.
	// +optional
	SkipToLatest bool `json:"skipToLatest,omitempty"`

	// CleanupSubscription removes the subscriptions when the Function is deleted.
	// A delivered Function keeps them while its policy places it on any cluster.
	// +optional
	CleanupSubscription bool `json:"cleanupSubscription,omitempty"`

	// WindowConfig hands the function windows of messages.
	// +optional
	WindowConfig *WindowConfig `json:"windowConfig,omitempty"`
}

// FunctionInput is the union of the topics that its fields name.
// +kubebuilder:validation:XValidation:rule="has(self.topics) || has(self.topicPattern) || has(self.customSerdeSources) || has(self.customSchemaSources) || has(self.sourceSpecs)",message="name a topic, as in topics or topicPattern"
type FunctionInput struct {
	// Topics are read with the default schema.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +optional
	Topics []string `json:"topics,omitempty"`

	// TopicPattern is a regular expression for topics of one namespace.
	// +kubebuilder:validation:MinLength=1
	// +optional
	TopicPattern string `json:"topicPattern,omitempty"`

	// TypeClassName is the messages' type. Java's default is the one that the
	// class declares.
	// +optional
	TypeClassName string `json:"typeClassName,omitempty"`

	// CustomSerdeSources maps topics to SerDe classes.
	// +kubebuilder:validation:MinProperties=1
	// +optional
	CustomSerdeSources map[string]string `json:"customSerdeSources,omitempty"`

	// CustomSchemaSources maps topics to schema types or classes.
	// +kubebuilder:validation:MinProperties=1
	// +optional
	CustomSchemaSources map[string]string `json:"customSchemaSources,omitempty"`

	// SourceSpecs maps topics to all of their consumers' settings.
	// +kubebuilder:validation:MinProperties=1
	// +optional
	SourceSpecs map[string]ConsumerConfig `json:"sourceSpecs,omitempty"`
}

// ConsumerConfig says how one input is read.
type ConsumerConfig struct {
	// SchemaType is a built-in schema, such as avro or json, or a class.
	// +optional
	SchemaType string `json:"schemaType,omitempty"`

	// SerdeClassName is a SerDe class.
	// +optional
	SerdeClassName string `json:"serdeClassname,omitempty"`

	// IsRegexPattern makes the topic's name a regular expression.
	// +optional
	IsRegexPattern bool `json:"isRegexPattern,omitempty"`

	// SchemaProperties go to the schema.
	// +optional
	SchemaProperties map[string]string `json:"schemaProperties,omitempty"`

	// ConsumerProperties go to the consumer.
	// +optional
	ConsumerProperties map[string]string `json:"consumerProperties,omitempty"`

	// ReceiverQueueSize is how many messages are fetched ahead.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ReceiverQueueSize *int32 `json:"receiverQueueSize,omitempty"`

	// CryptoConfig decrypts messages.
	// +optional
	CryptoConfig *CryptoConfig `json:"cryptoConfig,omitempty"`
}

// FunctionOutput says how results are written.
// +kubebuilder:validation:XValidation:rule="!has(self.sinkSerdeClassName) || !has(self.sinkSchemaType)",message="set sinkSerdeClassName or sinkSchemaType, not both"
type FunctionOutput struct {
	// Topic gets the results.
	// +optional
	Topic string `json:"topic,omitempty"`

	// TypeClassName is the results' type. Java's default is the one that the
	// class declares.
	// +optional
	TypeClassName string `json:"typeClassName,omitempty"`

	// SinkSerdeClassName is a SerDe class.
	// +optional
	SinkSerdeClassName string `json:"sinkSerdeClassName,omitempty"`

	// SinkSchemaType is a built-in schema, such as avro or json, or a class.
	// +optional
	SinkSchemaType string `json:"sinkSchemaType,omitempty"`

	// CustomSchemaSinks maps the topic to JSON with schemaProperties and
	// consumerProperties.
	// +optional
	CustomSchemaSinks map[string]string `json:"customSchemaSinks,omitempty"`

	// ProducerConf has the producer's settings.
	// +optional
	ProducerConf *ProducerConfig `json:"producerConf,omitempty"`
}

// ProducerConfig has a producer's settings.
type ProducerConfig struct {
	// MaxPendingMessages bounds the messages that await the broker's receipt.
	// +optional
	MaxPendingMessages int32 `json:"maxPendingMessages,omitempty"`

	// MaxPendingMessagesAcrossPartitions bounds them over all partitions.
	// +optional
	MaxPendingMessagesAcrossPartitions int32 `json:"maxPendingMessagesAcrossPartitions,omitempty"`

	// UseThreadLocalProducers gives each thread a producer.
	// +optional
	UseThreadLocalProducers bool `json:"useThreadLocalProducers,omitempty"`

	// BatchBuilder is DEFAULT or KEY_BASED.
	// +optional
	BatchBuilder string `json:"batchBuilder,omitempty"`

	// CompressionType is how messages are compressed. The default is LZ4.
	// +kubebuilder:validation:Enum=LZ4;NONE;ZLIB;ZSTD;SNAPPY
	// +optional
	CompressionType string `json:"compressionType,omitempty"`

	// CryptoConfig encrypts messages.
	// +optional
	CryptoConfig *CryptoConfig `json:"cryptoConfig,omitempty"`
}

// CryptoConfig is Pulsar's end-to-end encryption.
type CryptoConfig struct {
	// CryptoKeyReaderClassName is the class that reads keys.
	CryptoKeyReaderClassName string `json:"cryptoKeyReaderClassName"`

	// CryptoKeyReaderConfig is its configuration.
	// +optional
	CryptoKeyReaderConfig map[string]string `json:"cryptoKeyReaderConfig,omitempty"`

	// EncryptionKeys name the keys that a producer encrypts with.
	// +listType=atomic
	// +optional
	EncryptionKeys []string `json:"encryptionKeys,omitempty"`

	// ProducerCryptoFailureAction follows a failure to encrypt.
	// +kubebuilder:validation:Enum=FAIL;SEND
	// +optional
	ProducerCryptoFailureAction string `json:"producerCryptoFailureAction,omitempty"`

	// ConsumerCryptoFailureAction follows a failure to decrypt.
	// +kubebuilder:validation:Enum=FAIL;DISCARD;CONSUME
	// +optional
	ConsumerCryptoFailureAction string `json:"consumerCryptoFailureAction,omitempty"`

	// CryptoSecrets are mounted for the key reader.
	// +listType=atomic
	// +optional
	CryptoSecrets []CryptoSecret `json:"cryptoSecrets,omitempty"`
}

// CryptoSecret is one key of a Secret, as a file of the key's name.
type CryptoSecret struct {
	// SecretName is the Secret.
	// +kubebuilder:validation:MinLength=1
	SecretName string `json:"secretName"`

	// SecretKey is the key within it.
	// +kubebuilder:validation:MinLength=1
	SecretKey string `json:"secretKey"`

	// AsVolume is the folder that gets the file.
	// +kubebuilder:validation:Pattern=`^/`
	AsVolume string `json:"asVolume"`
}

// WindowConfig cuts the input into windows. With no sliding interval they do
// not overlap.
// +kubebuilder:validation:XValidation:rule="has(self.windowLengthCount) != has(self.windowLengthDurationMs)",message="set exactly one of windowLengthCount and windowLengthDurationMs"
// +kubebuilder:validation:XValidation:rule="!has(self.slidingIntervalCount) || !has(self.slidingIntervalDurationMs)",message="set slidingIntervalCount or slidingIntervalDurationMs, not both"
type WindowConfig struct {
	// ActualWindowFunctionClassName has no effect: className is the function.
	// +optional
	ActualWindowFunctionClassName string `json:"actualWindowFunctionClassName,omitempty"`

	// WindowLengthCount is a window's length in messages.
	// +kubebuilder:validation:Minimum=1
	// +optional
	WindowLengthCount *int32 `json:"windowLengthCount,omitempty"`

	// WindowLengthDurationMs is a window's length in time.
	// +kubebuilder:validation:Minimum=1
	// +optional
	WindowLengthDurationMs *int64 `json:"windowLengthDurationMs,omitempty"`

	// SlidingIntervalCount is the step between windows, in messages.
	// +kubebuilder:validation:Minimum=1
	// +optional
	SlidingIntervalCount *int32 `json:"slidingIntervalCount,omitempty"`

	// SlidingIntervalDurationMs is the step between windows, in time.
	// +kubebuilder:validation:Minimum=1
	// +optional
	SlidingIntervalDurationMs *int64 `json:"slidingIntervalDurationMs,omitempty"`

	// TimestampExtractorClassName is a class that gives a message's event time.
	// +optional
	TimestampExtractorClassName string `json:"timestampExtractorClassName,omitempty"`

	// MaxLagMs is how late a message may be, by event time.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxLagMs *int64 `json:"maxLagMs,omitempty"`

	// WatermarkEmitIntervalMs is how often event time moves on.
	// +kubebuilder:validation:Minimum=1
	// +optional
	WatermarkEmitIntervalMs *int64 `json:"watermarkEmitIntervalMs,omitempty"`

	// LateDataTopic gets the messages that are later than that.
	// +optional
	LateDataTopic string `json:"lateDataTopic,omitempty"`

	// ProcessingGuarantees is the windows' own guarantee. The default follows
	// processingGuarantee.
	// +kubebuilder:validation:Enum=ATLEAST_ONCE;ATMOST_ONCE
	// +optional
	ProcessingGuarantees string `json:"processingGuarantees,omitempty"`
}
