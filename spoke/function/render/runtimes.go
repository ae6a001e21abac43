package render

import (
	"errors"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Ignored lists the fields that are set, and that Pulsar's runtime for the
// function's language takes without acting on them. They are passed on all the
// same, since the image may have a newer one.
func Ignored(s *spokev1.FunctionSpec) []string {
	if s.Java != nil {
		return nil
	}
	fields := map[string]bool{
		"maxMessageRetry":              s.MaxMessageRetry > 0,
		"deadLetterTopic":              s.DeadLetterTopic != "",
		"negativeAckRedeliveryDelayMs": s.NegativeAckRedeliveryDelayMs > 0,
		"skipToLatest":                 s.SkipToLatest,
		"timeout":                      s.Golang != nil && s.Timeout > 0,
		"subscriptionPosition":         s.Golang != nil && s.SubscriptionPosition == "earliest",
		"output.producerConf":          s.Golang != nil && s.Output != nil && s.Output.ProducerConf != nil,
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(field string) bool { return !fields[field] })
}

// checkRuntime refuses what a runtime would exit on, or must not ignore.
func checkRuntime(s *spokev1.FunctionSpec) error {
	output := ptr.Deref(s.Output, spokev1.FunctionOutput{})
	switch {
	case s.Golang != nil && output.ProducerConf != nil && output.ProducerConf.CryptoConfig != nil:
		return errors.New("output.producerConf.cryptoConfig needs java or python: Pulsar's Go runtime would publish in the clear")
	case s.Python != nil && s.ProcessingGuarantee == "effectively_once" && (s.Input == nil || len(consumers(s.Input)) != 1 || output.Topic == ""):
		return errors.New("with python, effectively_once needs exactly one input, and output.topic")
	default:
		return nil
	}
}
