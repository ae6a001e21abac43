package functionmesh

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
)

func convertScaling(spec manifest.Field) {
	pod := spec.At("pod")
	builtin, metrics, behavior := pod.At("builtinAutoscaler"), pod.At("autoScalingMetrics"), pod.At("autoScalingBehavior")
	switch {
	case !spec.At("maxReplicas").Present():
		for _, field := range []manifest.Field{builtin, metrics, behavior} {
			field.Dismiss("without maxReplicas there was no autoscaler")
		}
	case builtin.Set():
		metrics.Dismiss("it had no effect beside builtinAutoscaler")
		behavior.Dismiss("it had no effect beside builtinAutoscaler")
	}
}

var volumeKeys = []string{"name", "emptyDir", "secret", "configMap", "downwardAPI", "persistentVolumeClaim", "hostPath"}

// convertVolumes refuses the volumes that Hubward lacks. An empty folder in their place
// would lose what the function writes.
func convertVolumes(spec manifest.Field) {
	for _, volume := range spec.At("pod", "volumes").Items() {
		for _, key := range volume.Keys() {
			if field := volume.At(key); !slices.Contains(volumeKeys, key) && field.Present() {
				field.Refuse("has no counterpart; use volumeClaimTemplates, or one of %s", strings.Join(volumeKeys[1:], ", "))
			}
		}
	}
	for _, claim := range spec.At("volumeClaimTemplates").Items() {
		// kubectl get shows these, and a StatefulSet does not read them.
		for _, field := range []manifest.Field{claim.At("apiVersion"), claim.At("kind"), claim.At("status"), claim.At("metadata", "creationTimestamp"), claim.At("metadata", "namespace")} {
			field.Strip()
		}
		if mode := claim.At("spec", "volumeMode"); manifest.Peek[string](mode) == string(corev1.PersistentVolumeFilesystem) {
			mode.Strip()
		}
		for _, key := range []string{"volumeMode", "volumeName", "selector", "dataSource", "dataSourceRef"} {
			if field := claim.At("spec", key); field.Set() {
				field.Refuse("has no counterpart, so a new claim would not get the volume that it asks for; create the claims yourself, and remove this")
			} else {
				field.Strip()
			}
		}
	}
	if deleted := spec.At("persistentVolumeClaimRetentionPolicy", "whenDeleted"); manifest.Peek[string](deleted) == "Delete" {
		deleted.Note("set it to Retain on the old object before you delete that, or its claims and their data go with it")
	}
}

// noteChartValues names the values of the spoke chart without which a pod is NotAllowed.
func noteChartValues(spec *spokev1.FunctionSpec, field manifest.Field) {
	pod := &spec.Pod
	var values []string
	need := func(value string, needed bool) {
		if needed {
			values = append(values, "functions."+value)
		}
	}
	need("serviceAccounts", pod.ServiceAccountName != "")
	need("persistentVolumeClaims", len(spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(pod.Volumes, func(v spokev1.FunctionVolume) bool { return v.PersistentVolumeClaim != nil }))
	need("podSecurity", exceedsRestricted(pod))
	need("podMetadata", slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Keys(pod.Labels)), maps.Keys(pod.Annotations)), func(key string) bool {
		prefix, _, prefixed := strings.Cut(key, "/")
		return prefixed && prefix != "app.kubernetes.io" && prefix != "prometheus.io"
	}))
	if values != nil {
		field.Note("it runs only where the spoke chart allows it, under %s", strings.Join(values, ", "))
	}
}

// exceedsRestricted finds the usual causes. The spoke's own check is complete.
func exceedsRestricted(pod *spokev1.FunctionPod) bool {
	root := func(user *int64, nonRoot *bool) bool { return ptr.Deref(user, 1) == 0 || !ptr.Deref(nonRoot, true) }
	if c := pod.SecurityContext; c != nil && root(c.RunAsUser, c.RunAsNonRoot) {
		return true
	}
	return slices.ContainsFunc(pod.Volumes, func(v spokev1.FunctionVolume) bool { return v.HostPath != nil }) ||
		slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Sidecars), func(container spokev1.FunctionContainer) bool {
			c := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
			return root(c.RunAsUser, c.RunAsNonRoot) || ptr.Deref(c.Privileged, false) || ptr.Deref(c.AllowPrivilegeEscalation, false) ||
				c.Capabilities != nil && slices.ContainsFunc(c.Capabilities.Add, func(added corev1.Capability) bool { return added != "NET_BIND_SERVICE" })
		})
}
