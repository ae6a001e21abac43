package render

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/settings"
)

// Subscription returns the name of the subscription that deleting a Function
// removes, or nothing.
func Subscription(f *spokev1.Function) string {
	switch s := &f.Spec; {
	case !s.CleanupSubscription:
		return ""
	case s.Input != nil:
		return subscriptionName(f)
	case s.Source != nil && s.Source.BatchSourceConfig != nil:
		return "BatchSourceExecutor-" + identify(f).join("/")
	default:
		return ""
	}
}

func subscriptionName(f *spokev1.Function) string {
	return cmp.Or(f.Spec.SubscriptionName, identify(f).join("/"))
}

// Cleanup renders the Job that removes a Function's Subscription.
func Cleanup(f *spokev1.Function, allowed settings.Functions) (batchv1.JobSpec, error) {
	f = f.DeepCopy()
	s, template := &f.Spec, basePod(f, labels.Set{componentLabel: "cleanup"})
	for _, claim := range s.VolumeClaimTemplates {
		// The Job has the function's mounts, but no claim of its own.
		if name := claim.Metadata.Name; !slices.ContainsFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}
	}
	c, err := runner(s, "cleanup", s.CleanupImage, allowed)
	if err != nil {
		return batchv1.JobSpec{}, err
	}
	c.Command = shell("sh", adminScript+cleanupScript, append([]string{Subscription(f)}, subscribed(f)...)...)
	connect(&template.Spec, &c, "pulsar", &s.Pulsar, cmp.Or(s.Pulsar.CleanupAuthConfig, s.Pulsar.AuthConfig))
	addEnvironment(&c, s)
	template.Spec.Containers, template.Spec.RestartPolicy = []corev1.Container{c}, corev1.RestartPolicyNever
	return batchv1.JobSpec{
		Template:     template,
		BackoffLimit: new(int32(6)),
		// The Job has no owner, or a foreground deletion would take it away. These
		// end and remove it even if the spoke is gone.
		ActiveDeadlineSeconds:   new(max(1, int64(allowed.CleanupTimeout.Seconds()))),
		TTLSecondsAfterFinished: new(int32(3600)),
	}, permit(f, &template, allowed)
}

// subscribed returns a Function's inputs as cleanup.sh takes them.
func subscribed(f *spokev1.Function) (args []string) {
	if f.Spec.Input == nil {
		return []string{"topic", "persistent://" + identify(f).join("/") + "-intermediate"}
	}
	specs := consumers(f.Spec.Input)
	for _, topic := range slices.Sorted(maps.Keys(specs)) {
		if specs[topic].IsRegexPattern {
			namespace, expression := splitPattern(topic)
			args = append(args, "pattern", namespace, expression)
		} else {
			args = append(args, "topic", topic)
		}
	}
	return args
}

// posix rewrites the common parts of Java's regular expressions that grep lacks.
var posix = strings.NewReplacer(`\\`, `\\`, `\d`, `[0-9]`, `\D`, `[^0-9]`, `\w`, `[[:alnum:]_]`, `\W`, `[^[:alnum:]_]`, `\-`, `-`, `(?:`, `(`)

// splitPattern returns a pattern's namespace, and an expression for the full
// names of its topics.
func splitPattern(pattern string) (namespace, expression string) {
	domain, name, found := strings.Cut(pattern, "://")
	if !found {
		domain, name = "persistent", pattern
	}
	namespace = "public/default"
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 {
		namespace, name = parts[0]+"/"+parts[1], parts[2]
	}
	return namespace, regexp.QuoteMeta(domain+"://"+namespace+"/") + "(" + posix.Replace(name) + ")"
}
