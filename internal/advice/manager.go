package advice

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/internal/names"
)

// gitOps are the marks by which each tool is known.
var gitOps = []struct {
	tool     string
	keys     []string
	managers []string
}{
	{"Argo CD", []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"}, []string{"argocd-controller", "argocd-application-controller"}},
	{"Flux", []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}, []string{"kustomize-controller", "helm-controller"}},
	{"Fleet", []string{"objectset.rio.cattle.io/hash"}, nil},
}

// Manager names what would revert a change to an object: a GitOps tool, the
// object that controls it, or the spoke. It is empty if there is none.
func Manager(obj metav1.Object) string {
	for _, marks := range gitOps {
		if slices.ContainsFunc(marks.keys, func(key string) bool { return obj.GetLabels()[key]+obj.GetAnnotations()[key] != "" }) ||
			slices.ContainsFunc(obj.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(marks.managers, e.Manager) }) {
			return marks.tool
		}
	}
	if owner := metav1.GetControllerOf(obj); owner != nil {
		return "the " + owner.Kind + " " + owner.Name
	}
	if obj.GetLabels()[names.ManagedByLabel] == names.Manager {
		return "Hubward"
	}
	return ""
}

// OwnLabels returns a copy of labels without those that would make a GitOps tool treat an object as its
// own, and prune it.
func OwnLabels(labels map[string]string) map[string]string {
	own := map[string]string{}
	maps.Copy(own, labels)
	maps.DeleteFunc(own, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return slices.ContainsFunc([]string{"hubward.dev", "argocd.argoproj.io", "fluxcd.io", "cattle.io", "applyset.kubernetes.io", "k14s.io"},
			func(tool string) bool { return domain == tool || strings.HasSuffix(domain, "."+tool) })
	})
	return own
}
