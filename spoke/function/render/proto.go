package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// These types are the JSON form of the messages in Pulsar's Function.proto.
// protojson would not do, since it varies its output on purpose. The runtimes
// refuse a field that they do not know, so whatever is unset is left out.

type functionDetails struct {
	Tenant               string        `json:"tenant"`
	Namespace            string        `json:"namespace"`
	Name                 string        `json:"name"`
	ComponentType        string        `json:"componentType"`
	Runtime              string        `json:"runtime"`
	ClassName            string        `json:"className,omitempty"`
	LogTopic             string        `json:"logTopic,omitempty"`
	ProcessingGuarantees string        `json:"processingGuarantees"`
	UserConfig           string        `json:"userConfig,omitempty"`
	SecretsMap           string        `json:"secretsMap,omitempty"`
	AutoAck              bool          `json:"autoAck,omitempty"`
	Parallelism          int32         `json:"parallelism"`
	RetainOrdering       bool          `json:"retainOrdering,omitempty"`
	RetainKeyOrdering    bool          `json:"retainKeyOrdering,omitempty"`
	Source               sourceSpec    `json:"source"`
	Sink                 sinkSpec      `json:"sink"`
	Resources            resources     `json:"resources,omitzero"`
	RetryDetails         *retryDetails `json:"retryDetails,omitempty"`
}

type resources struct {
	CPU  float64 `json:"cpu,omitempty"`
	RAM  int64   `json:"ram,omitempty"`
	Disk int64   `json:"disk,omitempty"`
}

type retryDetails struct {
	MaxMessageRetries int32  `json:"maxMessageRetries,omitempty"`
	DeadLetterTopic   string `json:"deadLetterTopic,omitempty"`
}

type sourceSpec struct {
	ClassName                    string                  `json:"className,omitempty"`
	Configs                      string                  `json:"configs,omitempty"`
	TypeClassName                string                  `json:"typeClassName,omitempty"`
	InputSpecs                   map[string]consumerSpec `json:"inputSpecs,omitempty"`
	SubscriptionName             string                  `json:"subscriptionName,omitempty"`
	SubscriptionType             string                  `json:"subscriptionType,omitempty"`
	SubscriptionPosition         string                  `json:"subscriptionPosition,omitempty"`
	TimeoutMs                    int32                   `json:"timeoutMs,omitempty"`
	NegativeAckRedeliveryDelayMs int32                   `json:"negativeAckRedeliveryDelayMs,omitempty"`
	SkipToLatest                 bool                    `json:"skipToLatest,omitempty"`
}

type consumerSpec struct {
	SchemaType         string            `json:"schemaType,omitempty"`
	SerdeClassName     string            `json:"serdeClassName,omitempty"`
	IsRegexPattern     bool              `json:"isRegexPattern,omitempty"`
	ReceiverQueueSize  *queueSize        `json:"receiverQueueSize,omitempty"`
	SchemaProperties   map[string]string `json:"schemaProperties,omitempty"`
	ConsumerProperties map[string]string `json:"consumerProperties,omitempty"`
	CryptoSpec         *cryptoSpec       `json:"cryptoSpec,omitempty"`
}

type queueSize struct {
	Value int32 `json:"value"`
}

type sinkSpec struct {
	ClassName                    string            `json:"className,omitempty"`
	Configs                      string            `json:"configs,omitempty"`
	TypeClassName                string            `json:"typeClassName,omitempty"`
	Topic                        string            `json:"topic,omitempty"`
	SerDeClassName               string            `json:"serDeClassName,omitempty"`
	SchemaType                   string            `json:"schemaType,omitempty"`
	ForwardSourceMessageProperty bool              `json:"forwardSourceMessageProperty,omitempty"`
	SchemaProperties             map[string]string `json:"schemaProperties,omitempty"`
	ConsumerProperties           map[string]string `json:"consumerProperties,omitempty"`
	ProducerSpec                 *producerSpec     `json:"producerSpec,omitempty"`
}

type producerSpec struct {
	MaxPendingMessages                 int32       `json:"maxPendingMessages,omitempty"`
	MaxPendingMessagesAcrossPartitions int32       `json:"maxPendingMessagesAcrossPartitions,omitempty"`
	UseThreadLocalProducers            bool        `json:"useThreadLocalProducers,omitempty"`
	BatchBuilder                       string      `json:"batchBuilder,omitempty"`
	CompressionType                    string      `json:"compressionType,omitempty"`
	CryptoSpec                         *cryptoSpec `json:"cryptoSpec,omitempty"`
}

type cryptoSpec struct {
	CryptoKeyReaderClassName    string   `json:"cryptoKeyReaderClassName"`
	CryptoKeyReaderConfig       string   `json:"cryptoKeyReaderConfig"`
	ProducerEncryptionKeyName   []string `json:"producerEncryptionKeyName,omitempty"`
	ProducerCryptoFailureAction string   `json:"producerCryptoFailureAction,omitempty"`
	ConsumerCryptoFailureAction string   `json:"consumerCryptoFailureAction,omitempty"`
}

// config is a JSON object whose shape only the user's code knows.
type config map[string]any

// configJSON returns the user's config with more entries, its keys sorted and
// its numbers as they were written. With no entry at all it is empty.
func configJSON(field string, user *runtime.RawExtension, more config) (string, error) {
	merged := config{}
	if user != nil && len(user.Raw) > 0 {
		var given config
		decoder := json.NewDecoder(bytes.NewReader(user.Raw))
		decoder.UseNumber()
		if err := decoder.Decode(&given); err != nil {
			return "", fmt.Errorf("%s must be an object: %w", field, err)
		}
		maps.Copy(merged, given)
	}
	if maps.Copy(merged, more); len(merged) == 0 {
		return "", nil
	}
	return encode(merged), nil
}

// encode returns the JSON of a value that is known to have one.
func encode[T any](value T) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(out.String(), "\n")
}
