package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/settings"
)

// The runner images' user. They give it by name, which runAsNonRoot cannot check.
const runnerUser, runnerGroup int64 = 10000, 10001

// ErrNotAllowed means that a pod would go beyond what the cluster's owner allows.
var ErrNotAllowed = errors.New("the cluster's owner does not allow")

var evaluator = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

// permit checks a rendered pod against what the cluster's owner allows. The spoke creates
// it with its own rights, so nothing else limits what a Function's author can run.
func permit(f *spokev1.Function, template *corev1.PodTemplateSpec, allowed settings.Functions) error {
	pod := &template.Spec
	if name := pod.ServiceAccountName; name != "" && !allowed.AllowsServiceAccount(f.Namespace, name) {
		return refuse("the ServiceAccount "+f.Namespace+"/"+name, "serviceAccounts")
	}
	for _, volume := range pod.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && !allowed.AllowsClaim(f.Namespace, claim.ClaimName) {
			return refuse("the PersistentVolumeClaim "+f.Namespace+"/"+claim.ClaimName, "persistentVolumeClaims")
		}
	}
	if err := permitMetadata(f.Spec.Pod.Labels, f.Spec.Pod.Annotations, allowed); err != nil {
		return err
	}

	checks, err := evaluator()
	if err != nil {
		return err
	}
	level := podsecurity.LevelVersion{Level: allowed.Level(), Version: podsecurity.LatestVersion()}
	if result := policy.AggregateCheckResults(checks.EvaluatePod(level, &template.ObjectMeta, pod)); !result.Allowed {
		return refuse(result.ForbiddenDetail(), "podSecurity")
	}
	return nil
}

// permitClaims checks the claim templates. A StatefulSet mounts any claim that has the
// name it would give, so the owner must allow those names for every pod.
func permitClaims(f *spokev1.Function, allowed settings.Functions) error {
	for _, t := range f.Spec.VolumeClaimTemplates {
		if claims := t.Metadata.Name + "-" + Name(f.Name) + "-*"; !allowed.AllowsClaim(f.Namespace, claims) {
			return refuse("the PersistentVolumeClaims "+f.Namespace+"/"+claims, "persistentVolumeClaims")
		}
		if err := permitMetadata(t.Metadata.Labels, t.Metadata.Annotations, allowed); err != nil {
			return err
		}
	}
	return nil
}

func permitMetadata(labels, annotations map[string]string, allowed settings.Functions) error {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(labels)), slices.Sorted(maps.Keys(annotations))) {
		if !allowed.AllowsMetadata(key) {
			return refuse("the label or annotation "+key, "podMetadata")
		}
	}
	return nil
}

func refuse(what, value string) error {
	return fmt.Errorf("%w %s; see functions.%s in its spoke chart", ErrNotAllowed, what, value)
}

// restrictPod fills in what the restricted level requires and the user left open.
// runAsNonRoot without a user leaves the choice to the platform, as on OpenShift.
func restrictPod(given *corev1.PodSecurityContext) *corev1.PodSecurityContext {
	c := cmp.Or(given, &corev1.PodSecurityContext{})
	if c.RunAsUser == nil && c.RunAsNonRoot == nil {
		c.RunAsUser, c.RunAsGroup, c.FSGroup = new(runnerUser), cmp.Or(c.RunAsGroup, new(runnerGroup)), cmp.Or(c.FSGroup, new(runnerGroup))
	}
	c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, new(ptr.Deref(c.RunAsUser, runnerUser) != 0))
	c.SeccompProfile = cmp.Or(c.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	return c
}

// restrictContainer does the same for a container.
func restrictContainer(given *corev1.SecurityContext) *corev1.SecurityContext {
	c := cmp.Or(given, &corev1.SecurityContext{})
	if ptr.Deref(c.RunAsUser, runnerUser) == 0 {
		c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, new(false))
	}
	if !ptr.Deref(c.Privileged, false) {
		c.AllowPrivilegeEscalation = cmp.Or(c.AllowPrivilegeEscalation, new(false))
		if c.Capabilities = cmp.Or(c.Capabilities, &corev1.Capabilities{}); c.Capabilities.Drop == nil {
			c.Capabilities.Drop = []corev1.Capability{"ALL"}
		}
	}
	return c
}
