// Package pulsar knows which of a Function's fields Pulsar's runtimes cannot honour. The
// spoke refuses a Function that sets one, and the importer writes none.
package pulsar

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const tokenPlugin = "org.apache.pulsar.client.impl.auth.AuthenticationToken"

// Unsupported is a field that is set, and that the function's runtime cannot honour.
type Unsupported struct {
	// Path leads from the spec to the field.
	Path []string

	// Why is a clause that says what the runtime does with it.
	Why string

	// Ignored is true if the function works as if the field were absent. Otherwise it
	// crashes, or mishandles its messages.
	Ignored bool
}

type findings []Unsupported

func (f *findings) ignored(set bool, why string, path ...string) {
	if set {
		*f = append(*f, Unsupported{Path: path, Why: why, Ignored: true})
	}
}

func (f *findings) harmful(set bool, why string, path ...string) {
	if set {
		*f = append(*f, Unsupported{Path: path, Why: why})
	}
}

// Check lists the unsupported fields of a spec.
func Check(s *spokev1.FunctionSpec) []Unsupported {
	var f findings
	f.ignored(s.Java == nil && s.SkipToLatest, "only Pulsar's Java runtime acts on it", "skipToLatest")
	if s.Golang != nil {
		f.checkGo(s)
		f.checkGoTopics(s)
	} else if s.RetainOrdering {
		const why = "Pulsar counts no retries on the failover subscription that retainOrdering needs"
		f.ignored(s.MaxMessageRetry > 0, why, "maxMessageRetry")
		f.ignored(s.DeadLetterTopic != "", why, "deadLetterTopic")
	}
	return f
}

const goIgnores = "Pulsar's Go runtime ignores it"

func (f *findings) checkGo(s *spokev1.FunctionSpec) {
	f.ignored(s.MaxMessageRetry > 0, goIgnores, "maxMessageRetry")
	f.ignored(s.DeadLetterTopic != "", goIgnores, "deadLetterTopic")
	f.ignored(s.NegativeAckRedeliveryDelayMs > 0, goIgnores, "negativeAckRedeliveryDelayMs")
	f.ignored(s.Timeout > 0, goIgnores, "timeout")

	const onlyTokens = "Pulsar's Go runtime can authenticate only with a token"
	auth := ptr.Deref(s.Pulsar.AuthConfig, spokev1.PulsarAuth{})
	f.harmful(auth.OAuth2Config != nil, onlyTokens, "pulsar", "authConfig", "oauth2Config")
	if generic := auth.GenericAuth; generic != nil && auth.OAuth2Config == nil {
		f.harmful(!slices.Contains([]string{"", tokenPlugin}, generic.ClientAuthenticationPlugin), onlyTokens, "pulsar", "authConfig", "genericAuth")
	}
}

func (f *findings) checkGoTopics(s *spokev1.FunctionSpec) {
	const (
		noPatterns = "Pulsar's Go runtime crashes when it acknowledges a message that a pattern has matched"
		noCrypto   = "Pulsar's Go runtime has no encryption, and would read and publish in the clear"
	)
	input, output := ptr.Deref(s.Input, spokev1.FunctionInput{}), ptr.Deref(s.Output, spokev1.FunctionOutput{})
	f.harmful(input.TopicPattern != "", noPatterns, "input", "topicPattern")
	for _, topic := range slices.Sorted(maps.Keys(input.SourceSpecs)) {
		spec := input.SourceSpecs[topic]
		f.harmful(spec.IsRegexPattern, noPatterns, "input", "sourceSpecs", topic, "isRegexPattern")
		f.harmful(spec.CryptoConfig != nil, noCrypto, "input", "sourceSpecs", topic, "cryptoConfig")
	}
	if conf := output.ProducerConf; conf != nil && conf.CryptoConfig != nil {
		f.harmful(true, noCrypto, "output", "producerConf", "cryptoConfig")
	} else {
		f.ignored(conf != nil && *conf != spokev1.ProducerConfig{}, goIgnores, "output", "producerConf")
	}
}

// NeedsSubscribing reports whether the subscriptions must be created before the runtime
// starts. Go's starts a new one at the latest message, whatever it is told.
func NeedsSubscribing(s *spokev1.FunctionSpec) bool {
	return s.Golang != nil && s.Input != nil && s.SubscriptionPosition != "latest"
}
