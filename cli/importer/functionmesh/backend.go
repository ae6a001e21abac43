package functionmesh

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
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
	size   int
	used   bool
}

// backends are the BackendConfigs of an import.
type backends struct {
	// all has those of a namespace first, since they win.
	all []*backend

	// copied is the size of all the copies that were made of them.
	copied int
}

// maxCopiedBytes bounds the copies, of which each container gets its own.
const maxCopiedBytes = 16 << 20

func (s *backends) overLimit() bool { return s.copied > maxCopiedBytes }

var backendPodKeys = []string{
	"labels", "annotations", "nodeSelector", "affinity", "tolerations", "terminationGracePeriodSeconds",
	"imagePullSecrets", "serviceAccountName", "liveness", "startupProbe",
}

func readBackends(objects []*manifest.Object) *backends {
	var all []*backend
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
		all = append(all, &backend{
			object: o, size: o.At().Size(),
			env: manifest.Take[map[string]string](spec.At("env")), pod: manifest.Take[spokev1.FunctionPod](spec.At("pod")),
		})
	}
	slices.SortStableFunc(all, func(a, b *backend) int { return cmp.Compare(a.object.Name, b.object.Name) })
	return &backends{all: all}
}

// applyTo fills in what a pod of this object leaves open.
func (s *backends) applyTo(pod *spokev1.FunctionPod, o *manifest.Object) {
	for _, b := range s.all {
		if s.overLimit() {
			return
		}
		if b.object.Name == localBackend && !b.object.MayShareNamespace(o) {
			continue
		}
		b.used = true
		if s.copied += b.size * (1 + len(pod.Sidecars)); s.overLimit() {
			b.object.At().Refuse("its copies in the functions would be larger than %d MiB together; trim it, or import fewer functions at a time", maxCopiedBytes>>20)
			return
		}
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
	defaults := maps.Clone(b.env)
	for _, variable := range own {
		delete(defaults, variable.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		env = append(env, corev1.EnvVar{Name: name, Value: defaults[name]})
	}
	return append(env, own...)
}

func (s *backends) leaveOutUnused() {
	for _, b := range s.all {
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
