// Package copilot imports runtime-copilot's RegistryConfigs.
package copilot

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/importer/manifest"
)

const (
	group = "registry.runtime.x-copilot.io"
	// firstGroup is the group's first name, which its labels have kept.
	firstGroup = "config.registry.runtime.copilot.io"

	maxRetries = 100
)

// Claims reports whether a kind is runtime-copilot's.
func Claims(kind schema.GroupKind) bool { return kind.Group == group || kind.Group == firstGroup }

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	for _, o := range objects {
		switch spec := o.At("spec"); {
		case o.Kind == "RegistryConfigs":
			spec.At("selector").Drop("runtime-copilot configures every node whatever this says, and so does the result; to select nodes, copy it to nodeSelector")
			spec.At("template", "metadata").Dismiss("runtime-copilot does not read it")
			convert(o, spec.At("template", "spec"), nil)
		case o.Kind != "NodeRegistryConfigs":
			o.LeaveOut("runtime-copilot has no such kind")
		case o.Owner("RegistryConfigs") != "" || o.At("metadata", "labels", firstGroup+"/registryconfigs").Present():
			o.Dismiss("it is one node's copy of a RegistryConfigs; import that, and Hubward makes NodeStates of it")
		default:
			spec.At("type").Dismiss("Hubward asks the node for its runtime")
			convert(o, spec, selectNode(spec.At("nodeName")))
		}
	}
}

func selectNode(field manifest.Field) *metav1.LabelSelector {
	name := manifest.Take[string](field)
	if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
		field.Refuse("must be a node's name that fits the label %s", corev1.LabelHostname)
	} else {
		field.Note("becomes a selector of the label %s; check that the node has its name there", corev1.LabelHostname)
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: name}}
}

func convert(o *manifest.Object, spec manifest.Field, nodes *metav1.LabelSelector) {
	config := &spokev1.RegistryConfig{}
	config.Spec.NodeSelector = nodes
	// Zero means three to both.
	if retries := manifest.Take[int32](spec.At("retry_num")); retries != 0 {
		if retries > maxRetries {
			spec.At("retry_num").Note("becomes %d, the most there is; a node that has failed keeps trying", maxRetries)
		}
		config.Spec.Retries = new(min(retries, maxRetries))
	}

	hosts := spec.At("hostConfigs").Items()
	if len(hosts) == 0 && !o.Failed() {
		o.LeaveOut("it has no hostConfigs")
		return
	}
	// Each host has one hosts.toml, which the last item for it overwrites.
	last := map[string]int{}
	for i, host := range hosts {
		last[hostOf(host)] = i
	}
	for i, host := range hosts {
		if name := hostOf(host); name != "" && last[name] != i {
			host.Drop("a later item has the same host, and replaces it in runtime-copilot too")
			continue
		}
		config.Spec.Registries = append(config.Spec.Registries, registry(o, host))
	}
	o.Produce(config, "")
}
