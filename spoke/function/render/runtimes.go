package render

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/pulsar"
)

// checkRuntime refuses what a runtime would exit on, or would ignore.
func checkRuntime(s *spokev1.FunctionSpec) error {
	var faults []string
	for _, field := range pulsar.Check(s) {
		faults = append(faults, fmt.Sprintf("remove %s, since %s", strings.Join(field.Path, "."), field.Why))
	}
	output := ptr.Deref(s.Output, spokev1.FunctionOutput{})
	if s.Python != nil && s.ProcessingGuarantee == "effectively_once" && (s.Input == nil || len(consumers(s.Input)) != 1 || output.Topic == "") {
		faults = append(faults, "with python, effectively_once needs exactly one input, and output.topic")
	}
	if faults == nil {
		return nil
	}
	return errors.New(strings.Join(faults, "; "))
}
