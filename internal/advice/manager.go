package advice

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// tools are the marks by which each tool is known. Helm comes last, because the others use it.
var tools = []struct {
	name     string
	keys     []string
	managers []string
}{
	{"Argo CD", []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"}, []string{"argocd-controller", "argocd-application-controller"}},
	{"Flux", []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}, []string{"kustomize-controller", "helm-controller"}},
	{"Fleet", []string{"objectset.rio.cattle.io/hash"}, nil},
	{"Helm", []string{"meta.helm.sh/release-name"}, []string{"helm"}},
}

// The paths of the fields that advice changes. A custom kind's containers may be owned as a whole, and
// its replicas may be any field of its spec.
var (
	resourceFields   = regexp.MustCompile(`^(\.spec)?\.template(\.spec(\.(initC|c)ontainers(\[.*\]\.resources\.(requests|limits)\.(cpu|memory))?)?)?$`)
	replicasField    = regexp.MustCompile(`^\.spec\.replicas$`)
	specFields       = regexp.MustCompile(`^\.spec\b`)
	autoscalerFields = regexp.MustCompile(`^\.spec\.(minReplicas|maxReplicas|metrics)\b`)
)

// Manager names who owns the fields that a recommender's advice changes, and so would revert the change or
// fail on it. It is empty if there is none.
func (l *Live) Manager(recommender spokev1.RecommenderName) string {
	switch {
	case recommender == spokev1.RecommenderResource:
		return managerOf(l.Template, resourceFields)
	case l.BuiltIn():
		return managerOf(l.Object, replicasField)
	}
	return managerOf(l.Object, specFields)
}

// AutoscalerManager is like Manager, for an autoscaler's bounds and target.
func AutoscalerManager(hpa *Autoscaler) string { return managerOf(hpa, autoscalerFields) }

func managerOf(obj metav1.Object, fields *regexp.Regexp) string {
	if key, found := BundleOf(obj); found {
		return "the " + key.Kind + " " + key.Name
	}
	for _, marks := range tools {
		if slices.ContainsFunc(marks.keys, func(key string) bool { return obj.GetLabels()[key]+obj.GetAnnotations()[key] != "" }) ||
			slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(marks.managers, e.Manager) }) {
			return marks.name
		}
	}
	// The add-on manager runs kubectl, so only its label tells it from a person.
	if obj.GetLabels()["addonmanager.kubernetes.io/mode"] == "Reconcile" {
		return "the add-on manager"
	}
	if owner := metav1.GetControllerOf(obj); owner != nil {
		return "the " + owner.Kind + " " + owner.Name
	}
	if IsHubwards(obj) {
		return "Hubward"
	}
	for _, entry := range obj.GetManagedFields() {
		if isOwner(entry) && hasField(entry, fields) {
			return "the field manager " + entry.Manager
		}
	}
	return ""
}

// isOwner leaves out a person's kubectl, which has written nearly every object that no tool manages, and
// Kubernetes's autoscaler, whose entry outlasts it. A server-side apply always counts, since the next would fail.
func isOwner(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply || (!strings.HasPrefix(entry.Manager, "kubectl") &&
		!slices.Contains([]string{string(fieldOwner), "k9s", "kube-controller-manager", "before-first-apply"}, entry.Manager))
}

func hasField(entry metav1.ManagedFieldsEntry, fields *regexp.Regexp) (found bool) {
	var set fieldpath.Set
	if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return false
	}
	set.Leaves().Iterate(func(path fieldpath.Path) { found = found || fields.MatchString(path.String()) })
	return found
}

// BundleOf returns the bundle that applies an object.
func BundleOf(obj metav1.Object) (key kinds.Key, found bool) {
	return kinds.ParseKey(obj.GetAnnotations()[spokev1.BundleLabel])
}

// IsHubwards reports whether an object is a part of Hubward's charts, or was made by the spoke. Those are
// sized through the charts' values and the Functions.
func IsHubwards(obj metav1.Object) bool {
	return obj.GetLabels()[names.ManagedByLabel] == names.Manager || obj.GetLabels()["app.kubernetes.io/part-of"] == "hubward"
}

// OwnLabels returns a copy of labels without those that would make a GitOps tool treat an object as its
// own, and prune it.
func OwnLabels(labels map[string]string) map[string]string {
	own := map[string]string{}
	maps.Copy(own, labels)
	maps.DeleteFunc(own, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return slices.ContainsFunc([]string{"hubward.dev", "argocd.argoproj.io", "fluxcd.io", "cattle.io", "applyset.kubernetes.io", "addonmanager.kubernetes.io", "k14s.io"},
			func(tool string) bool { return domain == tool || strings.HasSuffix(domain, "."+tool) })
	})
	return own
}
