package render

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
)

// FuzzPlaceholders holds that filling a text never leaves its JSON string, and
// that doubling the $ gives any text back unchanged.
func FuzzPlaceholders(f *testing.F) {
	for _, seed := range []string{"${cluster.name}", `"\${cluster.labels.region}\`, "$$${cluster.name}", "${cluster.${cluster.name}}", "${cluster.name\n}", "<${cluster.labels.example.com/nic}"} {
		f.Add(seed)
	}
	edge := spoke("edge", "eu")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		g := NewWithT(t)
		render := func(text string) (filled string, ok bool) {
			spec, err := json.Marshal(text)
			g.Expect(err).NotTo(HaveOccurred())
			for _, written := range placeholders(spec) {
				if _, fault := valueOf(written, edge); fault != nil {
					return "", false
				}
			}
			g.Expect(json.Unmarshal(fill(spec, edge), &filled)).To(Succeed())
			return filled, true
		}
		render(text)
		escaped, ok := render(strings.ReplaceAll(text, Opening, "$"+Opening))
		g.Expect(ok).To(BeTrue())
		g.Expect(escaped).To(Equal(text))
	})
}
