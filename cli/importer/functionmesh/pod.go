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

// convertVolumes returns volumes for the mounts of claim templates, without which
// no pod could be made.
func convertVolumes(spec manifest.Field) (placeholders []spokev1.FunctionVolume) {
	for _, volume := range spec.At("pod", "volumes").Items() {
		for _, key := range volume.Keys() {
			if field := volume.At(key); !slices.Contains(volumeKeys, key) && field.Present() {
				field.Warn("dropped, so the volume is an empty folder that goes with its pod; Hubward has %s", strings.Join(volumeKeys[1:], ", "))
				field.Strip()
			}
		}
	}
	for _, claim := range spec.At("volumeClaimTemplates").Items() {
		placeholders = append(placeholders, spokev1.FunctionVolume{Name: manifest.Peek[string](claim.At("metadata", "name")), EmptyDir: &corev1.EmptyDirVolumeSource{}})
		claim.Drop("its volume becomes an emptyDir, whose data goes with its pod; to keep data, mount a persistentVolumeClaim from pod.volumes")
	}
	spec.At("volumeClaimTemplates").Close()
	retention := spec.At("persistentVolumeClaimRetentionPolicy")
	if manifest.Peek[string](retention.At("whenDeleted")) == "Delete" {
		retention.Drop("Hubward makes no claims; the old ones are deleted with the old object, so copy their data first")
	} else {
		retention.Drop("Hubward makes no claims")
	}
	return placeholders
}

// noteChartValues names the values of the spoke chart without which a pod is NotAllowed.
func noteChartValues(pod *spokev1.FunctionPod, field manifest.Field) {
	var values []string
	need := func(value string, needed bool) {
		if needed {
			values = append(values, "functions."+value)
		}
	}
	need("serviceAccounts", pod.ServiceAccountName != "")
	need("persistentVolumeClaims", slices.ContainsFunc(pod.Volumes, func(v spokev1.FunctionVolume) bool { return v.PersistentVolumeClaim != nil }))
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
