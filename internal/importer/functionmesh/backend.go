package functionmesh

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/importer/manifest"
)

// The names by which Function Mesh's chart has the operator find BackendConfigs.
const (
	backendConfig = "BackendConfig"
	localBackend  = "backend-config"
	globalBackend = "global-backend-config"
)

// backend is a BackendConfig: defaults for the pods of one namespace, or of all.
type backend struct {
	object *manifest.Object
	env    map[string]string
	pod    spokev1.FunctionPod
	used   bool
}

// backends has those of a namespace first, since they win.
type backends []*backend

var backendPodKeys = []string{
	"labels", "annotations", "nodeSelector", "affinity", "tolerations", "terminationGracePeriodSeconds",
	"imagePullSecrets", "serviceAccountName", "liveness", "startupProbe",
}

func readBackends(objects []*manifest.Object) (all backends) {
	for _, o := range objects {
		if o.Kind != backendConfig {
			continue
		}
		if o.Name != localBackend && o.Name != globalBackend {
			o.LeaveOut("Function Mesh reads only those named %s and %s, unless its chart names others; if it does, rename this one", localBackend, globalBackend)
			continue
		}
		spec := o.At("spec")
		spec.At("name").Dismiss("Function Mesh does not read it")
		spec.At("autoUpdate").Drop("each Function gets a copy of these settings, which follows no later change")
		for _, key := range spec.At("pod").Keys() {
			if !slices.Contains(backendPodKeys, key) {
				spec.At("pod", key).Dismiss("in a BackendConfig it had no effect")
			}
		}
		all = append(all, &backend{object: o, env: manifest.Take[map[string]string](spec.At("env")), pod: manifest.Take[spokev1.FunctionPod](spec.At("pod"))})
	}
	slices.SortStableFunc(all, func(a, b *backend) int { return cmp.Compare(a.object.Name, b.object.Name) })
	return all
}

// applyTo fills in what a pod of this object leaves open.
func (all backends) applyTo(pod *spokev1.FunctionPod, o *manifest.Object) {
	for _, b := range all {
		if b.object.Name == localBackend && !b.object.Beside(o) {
			continue
		}
		b.used = true
		o.At().Note("has the settings of the %s", b.object)
		defaults := b.pod.DeepCopy()
		pod.Labels = over(defaults.Labels, pod.Labels)
		pod.Annotations = over(defaults.Annotations, pod.Annotations)
		pod.NodeSelector = over(defaults.NodeSelector, pod.NodeSelector)
		pod.Tolerations = slices.Concat(defaults.Tolerations, pod.Tolerations)
		pod.ImagePullSecrets = slices.Concat(defaults.ImagePullSecrets, pod.ImagePullSecrets)
		pod.TerminationGracePeriodSeconds = cmp.Or(pod.TerminationGracePeriodSeconds, defaults.TerminationGracePeriodSeconds)
		pod.ServiceAccountName = cmp.Or(pod.ServiceAccountName, defaults.ServiceAccountName)
		pod.Liveness = cmp.Or(pod.Liveness, defaults.Liveness)
		pod.StartupProbe = cmp.Or(pod.StartupProbe, defaults.StartupProbe)
		if pod.DisableDefaultAffinity {
			pod.Affinity = cmp.Or(pod.Affinity, defaults.Affinity)
		} else if defaults.Affinity != nil {
			b.object.At("spec", "pod", "affinity").Note("goes only to pods with disableDefaultAffinity, since Function Mesh's default affinity took its place in the others")
		}
		pod.Env = b.withEnv(pod.Env)
		for i := range pod.Sidecars {
			pod.Sidecars[i].Env = b.withEnv(pod.Sidecars[i].Env)
		}
	}
}

func (b *backend) withEnv(own []corev1.EnvVar) (env []corev1.EnvVar) {
	for _, name := range slices.Sorted(maps.Keys(b.env)) {
		if !slices.ContainsFunc(own, func(v corev1.EnvVar) bool { return v.Name == name }) {
			env = append(env, corev1.EnvVar{Name: name, Value: b.env[name]})
		}
	}
	return append(env, own...)
}

func (all backends) leaveOutUnused() {
	for _, b := range all {
		if !b.used {
			b.object.LeaveOut("its settings go into the functions that it applies to, and the input has none; import them together")
		}
	}
}

// over writes own over defaults, which it may change.
func over(defaults, own map[string]string) map[string]string {
	if defaults == nil {
		return own
	}
	maps.Copy(defaults, own)
	return defaults
}
