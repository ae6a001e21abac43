package render

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

// FuzzPlaceholders holds that filling a spec's JSON does what the manual says of the text, in a key as in a
// value, and that doubling the $ gives any text back unchanged.
func FuzzPlaceholders(f *testing.F) {
	for _, seed := range []string{
		"${cluster.name}", `"\${cluster.labels.region}\`, "$$${cluster.name}", "${cluster.${cluster.name}}", "${cluster.name\n}",
		"<${cluster.labels.example.com/nic}", "$${cluster.labels.region}{cluster.name}", "${cluster.labels.absent} ${HOME}",
	} {
		f.Add(seed, "eu")
		f.Add(seed, "")
	}
	f.Fuzz(func(t *testing.T, text, region string) {
		// The API server stores nothing else.
		if !utf8.ValidString(text) || len(validation.IsValidLabelValue(region)) > 0 {
			return
		}
		g, edge := NewWithT(t), spoke("edge", region)
		render := func(text string) (filled map[string]string) {
			spec, err := json.Marshal(map[string]string{text: text})
			g.Expect(err).NotTo(HaveOccurred())
			for _, written := range placeholders(spec) {
				if _, fault := valueOf(written, edge); fault != nil {
					return nil
				}
			}
			g.Expect(json.Unmarshal(fill(spec, edge), &filled)).To(Succeed())
			return filled
		}
		if want, ok := fillByHand(text, map[string]string{"name": "edge", "labels.region": region, "labels.example.com/nic": "eth1"}); ok {
			g.Expect(render(text)).To(Equal(map[string]string{want: want}))
		} else {
			g.Expect(render(text)).To(BeNil())
		}
		g.Expect(render(strings.ReplaceAll(text, Opening, "$"+Opening))).To(Equal(map[string]string{text: text}))
	})
}

// fillByHand fills a plain text. It is not ok if a placeholder is not closed, or has no value.
func fillByHand(text string, values map[string]string) (filled string, ok bool) {
	before, rest, found := strings.Cut(text, Opening)
	if !found {
		return text, true
	}
	value := Opening[1:]
	if !strings.HasSuffix(before, "$") {
		var field string
		field, rest, found = strings.Cut(rest, "}")
		if value, ok = values[field]; !found || !ok {
			return "", false
		}
	}
	filled, ok = fillByHand(rest, values)
	return before + value + filled, ok
}
