package yamltext_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/internal/yamltext"
)

func TestTheYAMLMeansWhatWasGiven(t *testing.T) {
	for given, want := range map[string]string{
		`{"b": [1, 9007199254740993, "yes"], "a": "x\ny\n"}`: "a: |\n  x\n  y\nb:\n- 1\n- 9007199254740993\n- \"yes\"\n",
		"{\"a\": \"x\u0085y\"}":                              `a: "x\Ny"` + "\n",
		"{\"a\": \"\x7f\u009f\uffff\"}":                      `a: "\x7F\x9F\uFFFF"` + "\n",
		`{"<<": {"a": 1}}`:                                   `{"<<": {"a": 1}}` + "\n",
	} {
		g := NewWithT(t)
		written, err := yamltext.FromJSON([]byte(given))
		g.Expect(string(written), err).To(Equal(want))
		g.Expect(yaml.YAMLToJSON(written)).To(MatchJSON(given))
	}
}
