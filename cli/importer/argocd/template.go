package argocd

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// clusterServer stands for the address of the generator's cluster, which only a destination can use.
const clusterServer = "{{server}}"

var (
	tag       = regexp.MustCompile(`\{\{(.*?)\}\}`)
	serverTag = regexp.MustCompile(`^\{\{[- ]*\.?server[- ]*\}\}$`)

	// unused are the fields of a template that no bundle gets, so that any expression may be in them.
	unused = regexp.MustCompile(`^spec\.template\.(metadata\.(labels|annotations|namespace)|spec\.(project|info))`)
)

// expander fills in the parameters of one cluster generator.
type expander struct {
	goTemplate bool

	// values are the generator's own parameters. One that cannot be filled in is nil.
	values map[string]*string

	// used has the keys of the values that the template has asked for.
	used sets.Set[string]
}

// expandTemplate returns a set's template with placeholders for the parameters of a generator.
// It leaves the set out if a bundle would need something for which there is no placeholder.
func expandTemplate(o *manifest.Object, values manifest.Field, goTemplate bool) manifest.Field {
	e, filled := expander{goTemplate: goTemplate, used: sets.New[string]()}, map[string]*string{}
	for key, text := range manifest.Take[map[string]string](values) {
		if value, ok := e.expand(text); ok {
			filled[key] = &value
		} else {
			filled[key] = nil
		}
	}
	e.values = filled
	template := o.At("spec", "template").Reopen().Rewrite(func(path, text string) string {
		if path == "spec.template.spec.destination.server" && serverTag.MatchString(text) {
			return clusterServer
		}
		expanded, ok := e.expand(text)
		if !ok && !unused.MatchString(path) {
			o.LeaveOut("%s needs more than a cluster's name and labels, which is all that a placeholder has; use a label, or write it as overrides", path)
		}
		return expanded
	})
	for _, key := range sets.List(sets.KeySet(filled).Difference(e.used)) {
		values.At(key).Note("not imported: nothing that carries over uses it")
	}
	return template
}

func (e expander) expand(text string) (string, bool) {
	if e.goTemplate {
		return bundles.ExpandGo(text, "{{", "}}", func(path []string) (string, bool) { return e.lookUp(strings.Join(path, ".")) })
	}
	complete := true
	expanded := tag.ReplaceAllStringFunc(text, func(written string) string {
		name := strings.TrimSpace(written[2 : len(written)-2])
		if value, ok := e.lookUp(name); ok {
			return value
		}
		// Argo CD leaves a tag as it is unless it is a parameter.
		key, isValue := strings.CutPrefix(name, "values.")
		if _, has := e.values[key]; isValue && has || name == "server" || name == "project" || strings.HasPrefix(name, "metadata.annotations.") {
			complete = false
		}
		return written
	})
	return expanded, complete
}

func (e expander) lookUp(parameter string) (string, bool) {
	if key, isLabel := strings.CutPrefix(parameter, "metadata.labels."); isLabel {
		return bundles.ClusterLabel(key)
	}
	if key, isValue := strings.CutPrefix(parameter, "values."); isValue && e.values[key] != nil {
		e.used.Insert(key)
		return *e.values[key], true
	}
	// A Spoke's name is always a normalized one.
	return bundles.ClusterName, parameter == "name" || parameter == "nameNormalized"
}
