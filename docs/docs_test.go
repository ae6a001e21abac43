// Package docs_test holds the manual to the tree that it describes.
package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// tree is the repository.
var tree = os.DirFS("..")

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	heading     = regexp.MustCompile(`(?m)^#{1,6} +(.+)$`)
	link        = regexp.MustCompile(`(?m)\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN_ -]`)
	makeCall    = regexp.MustCompile(`(?:^|&&|;)\s*(?:\$ |sudo |\w+=\S* )*make +([^#&;|>]*)`)
	makeRule    = regexp.MustCompile(`(?m)^([a-z][a-z0-9-]*):`)
	pagePath    = regexp.MustCompile(`(?:^|[^\w/.-]|\.\./|hubward/blob/\w+/)(docs/[\w/-]+\.(?:md|svg|png)(?:#[\w-]+)?)`)
	targetName  = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, name := range pageNames(t) {
		prose := codeSpan.ReplaceAllString(readPage(t, name).prose, "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target := strings.Join(match[1:], "")
			if err := follow(t, name, target); err != nil {
				t.Errorf("%s links to %s: %v", name, target, err)
			}
		}
	}
}

// Messages, comments, alerts and scripts name a page by its path from the root of the repository.
func TestEveryPageNamedOutsideTheManualExists(t *testing.T) {
	found := 0
	for _, name := range sourceNames(t) {
		for _, match := range pagePath.FindAllStringSubmatch(read(t, name), -1) {
			found++
			if err := follow(t, name, "/"+match[1]); err != nil {
				t.Errorf("%s names %s: %v", name, match[1], err)
			}
		}
	}
	if found == 0 {
		t.Error("the search finds no page in the source, so it no longer checks anything")
	}
}

func TestTheIndexLinksToEveryPage(t *testing.T) {
	const index = "docs/README.md"
	linked := map[string]bool{index: true}
	for _, match := range link.FindAllStringSubmatch(readPage(t, index).prose, -1) {
		linked[path.Join("docs", match[1])] = true
	}
	for _, name := range filesUnder(t, ".md", "docs") {
		if !linked[name] && !linked[path.Dir(name)] {
			t.Errorf("%s links neither to %s nor to its folder", index, name)
		}
	}
}

func TestEveryMakeTargetExists(t *testing.T) {
	targets := map[string]bool{}
	for _, rule := range makeRule.FindAllStringSubmatch(read(t, "Makefile"), -1) {
		targets[rule[1]] = true
	}
	for _, name := range pageNames(t) {
		for _, line := range readPage(t, name).code {
			for _, call := range makeCall.FindAllStringSubmatch(line, -1) {
				for word := range strings.FieldsSeq(call[1]) {
					if targetName.MatchString(word) && !targets[word] {
						t.Errorf("%s says `make %s`, and the Makefile has no such target", name, word)
					}
				}
			}
		}
	}
}

// follow returns an error if a link on the named page leads nowhere in the tree.
func follow(t *testing.T, from, target string) error {
	t.Helper()
	to, err := url.Parse(target)
	if err != nil || to.IsAbs() {
		return err
	}
	name := from
	if fromRoot, ok := strings.CutPrefix(to.Path, "/"); ok {
		name = fromRoot
	} else if to.Path != "" {
		name = path.Join(path.Dir(from), to.Path)
	}
	if _, err := fs.Stat(tree, name); err != nil {
		return err
	}
	if to.Fragment != "" && path.Ext(name) == ".md" && !readPage(t, name).anchors()[to.Fragment] {
		return fmt.Errorf("%s has no such heading", name)
	}
	return nil
}

// page is a Markdown file.
type page struct {
	// prose is all that is outside fenced blocks.
	prose string

	// code has each line of those blocks, and each code span of the prose.
	code []string
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	var (
		p      page
		prose  strings.Builder
		fenced bool
	)
	for line := range strings.Lines(read(t, name)) {
		switch {
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			fenced = !fenced
		case fenced:
			p.code = append(p.code, line)
		default:
			prose.WriteString(line)
		}
	}
	if fenced {
		t.Fatalf("%s has a fenced block that never ends", name)
	}
	p.prose = prose.String()
	for _, span := range codeSpan.FindAllStringSubmatch(p.prose, -1) {
		p.code = append(p.code, span[1])
	}
	return p
}

// anchors returns those that GitHub gives the page's headings.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		plain := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := plain
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", plain, n)
		}
		anchors[anchor] = true
	}
	return anchors
}

func pageNames(t *testing.T) []string {
	t.Helper()
	return append(filesUnder(t, ".md", "docs", "charts"), "README.md", "CONTRIBUTING.md", "CHANGELOG.md")
}

// sourceNames lists the code, charts, scripts and examples.
func sourceNames(t *testing.T) []string {
	t.Helper()
	names := []string{"Makefile", "Dockerfile", ".ci/run"}
	for _, ext := range []string{".go", ".proto", ".js", ".html", ".sh", ".yaml", ".yml", ".json", ".tpl", ".txt"} {
		names = append(names, filesUnder(t, ext, ".github", "api", "charts", "cli", "cmd", "e2e", "examples", "hack", "hub", "internal", "kind-configs", "node", "proto", "spoke")...)
	}
	return names
}

// filesUnder lists the files with an extension, but for tests' own data.
func filesUnder(t *testing.T, ext string, folders ...string) (names []string) {
	t.Helper()
	for _, folder := range folders {
		err := fs.WalkDir(tree, folder, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) == ext && !strings.Contains(name, "/testdata/") {
				names = append(names, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(tree, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
