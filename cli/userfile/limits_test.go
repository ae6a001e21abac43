package userfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
)

var megabyte = strings.Repeat("x", 1<<20)

func nested(open, shut string, depth int) string {
	return strings.Repeat(open, depth) + "1" + strings.Repeat(shut, depth)
}

// chain returns anchors of which each refers to the one before, as the format says.
func chain(first, format string, length int) string {
	text := "a0: &a0 " + first + "\n"
	for i := 1; i <= length; i++ {
		text += fmt.Sprintf("a%d: &a%d %s\n", i, i, strings.ReplaceAll(format, "*", fmt.Sprint("*a", i-1)))
	}
	return text
}

func TestInputBeyondALimitIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		text string
		want error
	}{
		"a large anchor":                 {"a: &a " + megabyte + "\nb: [" + strings.Repeat("*a, ", 40) + "]", errAliases},
		"a binary one":                   {"a: &a !!binary " + megabyte + "\nb: [" + strings.Repeat("*a, ", 40) + "]", errAliases},
		"one that is used as a key":      {"a: &a " + megabyte + "\nb: [" + strings.Repeat("{*a : 1}, ", 40) + "]", errAliases},
		"aliases of aliases":             {chain("x", "[*, *, *, *, *, *, *, *, *]", 30), errAliases},
		"merges of a large anchor":       {"a: &a {k: " + megabyte + "}\nb: [" + strings.Repeat("{<<: *a}, ", 40) + "]", errAliases},
		"merges that leave one key":      {chain("{k: v}", "{<<: [*, *, *, *, *, *, *, *, *]}", 30), errAliases},
		"more than kubectl would take":   {chain("x", "[*, *, *, *, *, *, *, *, *]", 5), errAliases},
		"small aliases in each document": {strings.Repeat("a: &a "+megabyte[:1024]+"\nb: ["+strings.Repeat("*a, ", 50)+"]\n---\n", 1000), errAliases},
		"an anchor within itself":        {"a: &a [*a]", errTooDeep},
		"depth by aliases":               {chain("x", strings.Repeat("[", 20)+"*"+strings.Repeat("]", 20), 6), errTooDeep},
		"a deep mapping":                 {nested("{a: ", "}", maxDepth+1), errTooDeep},
		"a deep block":                   {nested("- ", "", maxDepth+1), errTooDeep},
		"deep JSON":                      {nested(`{"a":`, "}", maxDepth+1), errTooDeep},
		"depth beyond the libraries'":    {nested("[", "]", 20_000), errTooDeep},
		"a long list":                    {"[" + strings.Repeat("1,", maxValues) + "1]", errTooManyValues},
		"a long block":                   {strings.Repeat("-\u2028", maxValues+1), errTooManyValues},
		"many documents":                 {strings.Repeat("---\n", maxValues+1), errTooManyValues},
		"many JSON values":               {strings.Repeat("{}", maxValues+1), errTooManyValues},
		"a long key":                     {`{"` + megabyte + `": 1}`, errKeyTooLong},
		"a long text":                    {strings.Repeat(megabyte, 33), errTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(new(Parser).Parse([]byte(tc.text))).Error().To(MatchError(tc.want))
		})
	}
}

func TestRepeatedKeysCannotMultiplyALongPath(t *testing.T) {
	text := strings.Repeat("{"+megabyte[:1000]+": ", 50) + "{" + strings.Repeat("a: 1, ", 1000) + strings.Repeat("}", 51)
	NewWithT(t).Expect(new(Parser).Parse([]byte(text))).Error().To(MatchError(ContainSubstring("repeats too many keys")))
}

func TestInputWithinTheLimitsIsRead(t *testing.T) {
	for name, text := range map[string]string{
		"the deepest mapping":        nested("{a: ", "}", maxDepth),
		"the deepest, with an alias": "{b: &b 1, c: *b, a: " + nested("{a: ", "}", maxDepth-1) + "}",
		"the deepest JSON":           nested(`{"a":`, "}", maxDepth),
		"the longest key":            `{"` + megabyte[:maxKeyBytes] + `": 1}`,
		"a CA for 1,000 registries":  "ca: &ca " + megabyte[:4096] + "\nall:\n" + strings.Repeat("- {name: a, ca: *ca}\n", 1000),
		"defaults for 1,000 objects": "base: &base {a: 1, b: [2, 3]}\nall:\n" + strings.Repeat("- {<<: *base, c: 4}\n", 1000),
		"aliases within a string":    "text: |\n  " + strings.ReplaceAll(chain("x", "[*, *, *, *, *, *, *, *, *]", 30), "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(new(Parser).Parse([]byte(text))).To(HaveLen(1))
		})
	}
}

func TestACommandsFilesShareTheLimits(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "large.yaml")
	g.Expect(os.WriteFile(path, []byte(strings.Repeat(megabyte, 17)), 0o600)).To(Succeed())
	var reader Reader
	g.Expect(reader.Read(path)).Error().NotTo(HaveOccurred())
	g.Expect(reader.Read(path)).Error().To(And(MatchError(errTooLarge), MatchError(HavePrefix(path))))

	var parser Parser
	half := []byte(`"` + strings.Repeat(",", maxValues/2+1) + `"`)
	g.Expect(parser.Parse(half)).Error().NotTo(HaveOccurred())
	g.Expect(parser.Parse(half)).Error().To(MatchError(errTooManyValues))
}

func TestOnlyAPipeThatTheUserNamesIsRead(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	pipe, file := filepath.Join(dir, "pipe"), filepath.Join(dir, "file")
	g.Expect(syscall.Mkfifo(pipe, 0o600)).To(Succeed())
	g.Expect(os.WriteFile(file, []byte("plain"), 0o600)).To(Succeed())
	linkTo := func(target string) string {
		link := filepath.Join(dir, "link-to-"+filepath.Base(target))
		g.Expect(os.Symlink(target, link)).To(Succeed())
		return link
	}

	var reader Reader
	for _, path := range []string{pipe, linkTo(pipe), linkTo(os.DevNull)} {
		g.Expect(reader.ReadRegular(path)).Error().To(MatchError(path + " is not a regular file; move it out of the folder"))
	}
	g.Expect(reader.ReadRegular(linkTo(file))).To(HaveField("Data", BeEquivalentTo("plain")))

	written := make(chan error)
	go func() { written <- os.WriteFile(pipe, []byte("piped"), 0o600) }()
	g.Expect(reader.Read(pipe)).To(HaveField("Data", BeEquivalentTo("piped")))
	g.Expect(<-written).To(Succeed())
}
