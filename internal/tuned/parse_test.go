package tuned

import (
	"fmt"
	"strings"
	"testing"
)

// dump writes a file on one line.
func dump(f *File) string {
	var out []string
	for _, s := range f.sections {
		out = append(out, "["+s.name+"]")
		for opt := range s.all() {
			out = append(out, fmt.Sprintf("%s=%q", opt.key, opt.value))
		}
	}
	return strings.Join(out, " ")
}

var parseCases = []struct{ name, data, want string }{
	{"nothing", "", ""},
	{"spaces around the sign", "[a]\nKey  =  v w \nempty=", `[a] Key="v w" empty=""`},
	{"only the first sign separates", "[a]\nx:y=>1=2", `[a] x:y=">1=2"`},
	{"comments", "# c\n; c\n[a] # c\nk=1\t# c\nj=a#b ;c", `[a] k="1" j="a#b ;c"`},
	{"a deeper indent continues", "[a]\nk=1\n  2\n\n # c\n  [3]\n\nj=4", `[a] k="1\n2\n\n[3]" j="4"`},
	{"an even indent does not", "  [a]\n  k=1\n  j=2", `[a] k="1" j="2"`},
	{"a repeat overrides in place", "[a]\nk=1\nj=2\n[b]\n[a]\nk=3", `[a] k="3" j="2" [b]`},
	{"defaults", "[a]\nk=1\n[DEFAULT]\nk=2\nj=3", `[a] k="1" j="3"`},
	{"other line ends", "[a]\r\nk=1\rj=2\r\n", `[a] k="1" j="2"`},
	{"a byte order mark", "\ufeff[a]\nk=1", `[a] k="1"`},
	{"a comment after a header", "[a];c\n[b]#[c]", `[a] [b]`},
	{"lines that YAML folded", "[a] k=1 [b]", `line 1: "k=1 [b]" follows a [section] on its line: give it a line of its own, as YAML does after "data: |"`},
	{"no header", "\nk=1", `line 2: "k=1" comes before the first [section]`},
	{"no sign", "[a]\nk: 1", `line 2: "k: 1" is neither a [section] nor key=value`},
	{"no key", "[a]\n=1", `line 2: "=1" is neither a [section] nor key=value`},
}

func TestParse(t *testing.T) {
	for _, c := range parseCases {
		t.Run(c.name, func(t *testing.T) {
			file, err := Parse(c.data)
			got := fmt.Sprint(err)
			if err == nil {
				got = dump(file)
			}
			if got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestSameText(t *testing.T) {
	for other, want := range map[string]bool{
		"\ufeff[a]\r\nk=1\r\n": true,
		"\n[a] \t\nk=1\n\n":    true,
		"[a]\nk=2":             false,
		"[a]\n k=1":            false,
		"[a]\nk=1 # c":         false,
	} {
		if got := SameText("[a]\nk=1", other); got != want {
			t.Errorf("%q: got %v", other, got)
		}
	}
}
