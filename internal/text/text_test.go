package text_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/text"
)

func TestLine(t *testing.T) {
	for name, tc := range map[string]struct{ in, want string }{
		"short text is unchanged":    {"all fine", "all fine"},
		"text at the limit is whole": {"0123456789", "0123456789"},
		"long text is cut":           {"0123456789a", "0123456..."},
		"a character is never split": {"ääääää", "äää..."},
		"JSON's escapes count":       {"<<<", "<..."},
		"escapes and newlines go":    {"a\x1b[2J\nb", "a [2J b"},
		"direction overrides go":     {"a\u202eb", "a b"},
		"broken UTF-8 is made whole": {"a\xffb", "a\ufffdb"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(text.Line(tc.in, 10)).To(Equal(tc.want))
		})
	}
}
