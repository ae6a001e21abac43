package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// eachMapping visits the mappings in a value, with their paths as findings spell them.
func eachMapping(value any, path string, visit func(map[string]any, string)) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			eachMapping(item, fmt.Sprintf("%s[%d]", path, i), visit)
		}
	case map[string]any:
		visit(value, path)
		for key, item := range value {
			if plainKey.MatchString(key) {
				eachMapping(item, strings.TrimPrefix(path+"."+key, "."), visit)
			} else {
				eachMapping(item, fmt.Sprintf("%s[%q]", path, key), visit)
			}
		}
	}
}

var plainKey = regexp.MustCompile(`^[-\w]+$`)

func TestNoFieldIsDroppedInSilence(t *testing.T) {
	const key = "from-a-later-release"
	for name, text := range inputs(t) {
		g := NewWithT(t)
		objects := trees(g, text)
		for _, o := range objects {
			var secret string
			eachMapping(o, "", func(mapping map[string]any, path string) {
				// A Secret within an object becomes a shared one, and no cluster would keep an unknown key of it.
				if path != "" && mapping["kind"] == "Secret" && mapping["metadata"] != nil {
					secret = path
				}
				if strings.HasPrefix(path, "metadata.managedFields") || secret != "" && (path == secret || path == secret+".metadata") {
					return
				}
				mapping[key] = "1"
				result := run(t, forSpoke, toJSON(g, objects))
				delete(mapping, key)

				accountsFor := func(f manifest.Finding) bool {
					givenUp := strings.HasPrefix(f.Message, "dropped") || strings.HasPrefix(f.Message, "not imported") || strings.HasPrefix(f.Message, "left out")
					ofObject := o["kind"] == nil || // A fleet.yaml is alone in its file.
						strings.HasPrefix(f.Object, o["kind"].(string)+" ") && strings.HasSuffix(f.Object, o["metadata"].(map[string]any)["name"].(string))
					return strings.Contains(f.String(), key) || givenUp && ofObject && strings.HasPrefix(path, f.Path)
				}
				g.Expect(strings.Contains(string(result.YAML), key) || slices.ContainsFunc(result.Findings, accountsFor)).
					To(BeTrue(), "%s: a key under %q of a %s is neither written nor named", name, path, o["kind"])
			})
		}
	}
}

// FuzzImport holds for any input that nothing panics, that an error leaves no
// output, and that the output is the same each time and imports as itself.
func FuzzImport(f *testing.F) {
	for _, text := range inputs(f) {
		for document := range strings.SplitSeq(text, "\n---\n") {
			f.Add(document, false)
			f.Add(document, true)
		}
	}
	f.Fuzz(func(t *testing.T, text string, policies bool) {
		g, opts := NewWithT(t), forSpoke
		if policies {
			opts = forHub
		}
		result := run(t, opts, text)
		g.Expect(run(t, opts, text)).To(Equal(result))
		if result.Count(manifest.Error) > 0 {
			g.Expect(result.YAML).To(BeEmpty())
		}
		again := run(t, opts, string(result.YAML))
		g.Expect(string(again.YAML)).To(Equal(string(result.YAML)), messages(again))
	})
}
