// Package render turns one revision of a policy into what one cluster should
// hold: it applies the overrides, fills in the placeholders, and attaches the
// Secrets and ConfigMaps that the result names.
package render

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// Content is the part of a policy's spec that decides what a cluster holds, and
// so makes a revision. It is a stored format.
type Content struct {
	Template  json.RawMessage  `json:"template"`
	Overrides []hubv1.Override `json:"overrides,omitempty"`

	hubv1.SiteSpec `json:",inline"`
}

// ContentOf returns a policy's content, and the name of that revision. The names are stored, so
// content that is only a template must always be named by the hash of the template alone.
func ContentOf(kind *kinds.Kind, policy hubv1.Policy) (_ Content, revision string, _ error) {
	template, err := kind.Template(policy)
	if err != nil {
		return Content{}, "", err
	}
	c := Content{Template: template, Overrides: policy.GetPolicySpec().Overrides}
	if namespaced, ok := policy.(hubv1.NamespacedPolicy); ok {
		c.SiteSpec = *namespaced.GetSiteSpec()
	}
	if len(c.Overrides) == 0 && len(c.LocalReferences) == 0 && !c.CreateNamespace {
		return c, names.DigestOf(template).Short(), nil
	}
	id, err := names.DigestOfJSON(c)
	return c, id.Short(), err
}

// Selection is the union of a selector and some names.
type Selection struct {
	selector labels.Selector
	names    sets.Set[string]
}

// Select returns a selection. A nil selector selects nothing.
func Select(selector *metav1.LabelSelector, names []string) (*Selection, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	return &Selection{selector: parsed, names: sets.New(names...)}, nil
}

// Has reports whether the spoke is selected.
func (s *Selection) Has(spoke *hubv1.Spoke) bool {
	return s.names.Has(spoke.Name) || s.selector.Matches(labels.Set(spoke.Labels))
}

func fault(reason, format string, args ...any) *hubv1.Cause {
	return &hubv1.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
