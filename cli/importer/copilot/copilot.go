// Package copilot imports runtime-copilot's RegistryConfigs.
package copilot

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	group = "registry.runtime.x-copilot.io"
	// firstGroup is the group's first name, which its labels have kept.
	firstGroup = "config.registry.runtime.copilot.io"

	maxRetries = 100

	noHosts = "it has no hostConfigs"
)

// Claims reports whether a kind is runtime-copilot's.
func Claims(kind schema.GroupKind) bool { return kind.Group == group || kind.Group == firstGroup }

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	for _, o := range objects {
		switch spec := o.At("spec"); {
		case o.Kind == "RegistryConfigs":
			nodes := selectNodes(spec.At("selector"))
			spec.At("template", "metadata").Dismiss("runtime-copilot does not read it")
			convert(o, spec.At("template", "spec"), nodes)
		case o.Kind != "NodeRegistryConfigs":
			o.LeaveOut("runtime-copilot has no such kind")
		case o.Owner("RegistryConfigs") != "" || o.At("metadata", "labels", firstGroup+"/registryconfigs").Present():
			o.Dismiss("it is one node's copy of a RegistryConfigs; import that, and Hubward makes NodeStates of it")
		case !spec.Set():
			o.LeaveOut(noHosts)
		default:
			spec.At("type").Dismiss("Hubward asks the node for its runtime")
			convert(o, spec, selectNode(spec.At("nodeName")))
		}
	}
}

func convert(o *manifest.Object, spec manifest.Field, nodes *metav1.LabelSelector) {
	config := &spokev1.RegistryConfig{}
	config.Spec.NodeSelector = nodes
	// Both systems take zero to mean three.
	if retries := manifest.Take[int32](spec.At("retry_num")); retries != 0 {
		if retries > maxRetries {
			spec.At("retry_num").Note("becomes %d, the most there is; a node that has failed keeps trying", maxRetries)
		}
		config.Spec.Retries = new(min(retries, maxRetries))
	}

	hosts := spec.At("hostConfigs").Items()
	if len(hosts) == 0 && !o.Failed() {
		o.LeaveOut(noHosts)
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
