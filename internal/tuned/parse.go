package tuned

import (
	"fmt"
	"strings"
	"unicode"
)

// File is a parsed tuned.conf.
type File struct {
	sections []*section
}

type section struct {
	name string
	options
}

// Parse reads a tuned.conf. The syntax is that of Python's configparser as
// TuneD sets it up: "=" alone separates a key from its value, "#" after white
// space starts a comment, a deeper indent continues a value, a repeated section
// or key overrides, and [DEFAULT] fills in every other section. Text after a
// section's header, which TuneD throws away, is an error.
func Parse(data string) (*File, error) {
	p := parser{byName: map[string]*section{}}
	for i, line := range lines(data) {
		if err := p.read(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	p.endValue()

	if defaults := p.byName[defaultSection]; defaults != nil {
		if len(defaults.keys)*len(p.file.sections) > maxDefaults {
			return nil, fmt.Errorf("[%s] adds over %d options to the other sections", defaultSection, maxDefaults)
		}
		for _, s := range p.file.sections {
			for opt := range defaults.all() {
				if _, own := s.get(opt.key); !own {
					s.set(opt)
				}
			}
		}
	}
	return &p.file, nil
}

// SameText reports whether two profiles differ at most in how an editor saved
// them.
func SameText(a, b string) bool {
	clean := func(data string) string {
		all := lines(data)
		for i := range all {
			all[i] = strings.TrimRightFunc(all[i], unicode.IsSpace)
		}
		return strings.Trim(strings.Join(all, "\n"), "\n")
	}
	return a == b || clean(a) == clean(b)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lines(data string) []string {
	return strings.Split(lineEnds.Replace(strings.TrimPrefix(data, "\ufeff")), "\n")
}

const (
	defaultSection = "DEFAULT"
	maxDefaults    = 10000
)

type parser struct {
	file    File
	byName  map[string]*section
	section *section

	// The option being read, whose value may go on in the next line.
	key    string
	lines  []string
	indent int
}

func (p *parser) read(line string) error {
	text, commented := stripComment(line)
	indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
	switch {
	case text == "" && (commented || p.key == ""):
		return nil
	case text == "", p.key != "" && indent > p.indent:
		p.lines = append(p.lines, text)
		return nil
	}

	p.endValue()
	p.indent = indent
	if end := strings.IndexByte(text, ']'); text[0] == '[' && end > 1 {
		if rest := strings.TrimSpace(text[end+1:]); rest != "" && !strings.ContainsAny(rest[:1], "#;") {
			return fmt.Errorf("%.60q follows a [section] on its line: give it a line of its own, as YAML does after \"data: |\"", rest)
		}
		p.enter(text[1:end])
		return nil
	}
	key, value, found := strings.Cut(text, "=")
	switch {
	case p.section == nil:
		return fmt.Errorf("%.60q comes before the first [section]", text)
	case !found || key == "":
		return fmt.Errorf("%.60q is neither a [section] nor key=value", text)
	}
	p.key, p.lines = strings.TrimSpace(key), []string{strings.TrimSpace(value)}
	return nil
}

func (p *parser) enter(name string) {
	if p.byName[name] == nil {
		p.byName[name] = &section{name: name}
		if name != defaultSection {
			p.file.sections = append(p.file.sections, p.byName[name])
		}
	}
	p.section = p.byName[name]
}

func (p *parser) endValue() {
	if p.key != "" {
		p.section.set(option{key: p.key, value: strings.TrimRight(strings.Join(p.lines, "\n"), "\n")})
	}
	p.key, p.lines = "", nil
}

func stripComment(line string) (text string, commented bool) {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, ";") {
		return "", true
	}
	previous := ' '
	for i, r := range line {
		if r == '#' && unicode.IsSpace(previous) {
			return strings.TrimSpace(line[:i]), true
		}
		previous = r
	}
	return line, false
}

// main returns the options of [main].
func (f *File) main() *options {
	for _, s := range f.sections {
		if s.name == "main" {
			return &s.options
		}
	}
	return &options{}
}
