package tuned

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
)

// Source is one definition of a profile.
type Source struct {
	Data string

	// Dir is the folder that ${i:PROFILE_DIR} stands for.
	Dir string

	// Stock is true for a profile that ships with TuneD.
	Stock bool
}

var listSeparator = regexp.MustCompile(`\s*[,;]\s*`)

// loader merges a profile over those that it includes.
type loader struct {
	find func(name string) []Source
	call Function

	// loaded and chain hold folders: those of every profile so far, and those
	// of the profiles whose includes are being loaded.
	loaded map[string]bool
	chain  []string

	// merged counts the profiles in units.
	merged int

	units units
	notes []string
}

// load merges the first definition of a name that is not merged yet. So a
// profile that two others include counts once, and one that includes its own
// name gets the stock profile that it hides.
func (l *loader) load(name string) error {
	name, optional := strings.CutPrefix(name, "-")
	sources := l.find(name)
	for _, source := range sources {
		if !l.loaded[source.Dir] {
			return l.merge(name, source)
		}
	}
	switch {
	case len(sources) > 0 && slices.Contains(l.chain, sources[len(sources)-1].Dir):
		return Errorf(reasons.CircularInclude, "profiles include each other in a circle (%s): remove one of the includes", l.describeChain(name))
	case len(sources) > 0 || optional:
		return nil
	case len(l.chain) == 0:
		return Errorf(reasons.ProfileNotFound, "profile %q is in no Tuning, nor among the agent's stock profiles: define it, or correct the rule", name)
	}
	return Errorf(reasons.ProfileNotFound, "profile %s includes %q, which is in no Tuning, nor among the agent's stock profiles: define it, or write -%s to make it optional",
		path.Base(l.chain[len(l.chain)-1]), name, name)
}

func (l *loader) merge(name string, source Source) error {
	file, err := Parse(source.Data)
	if err != nil {
		return Errorf(reasons.InvalidProfile, "profile %s, %v", name, err)
	}
	// Variables are defined only once every include is loaded.
	includes, err := expand(file.main().value("include"), nil, l.call)
	if err != nil {
		return fmt.Errorf("profile %s, [main] include: %w", name, err)
	}

	l.loaded[source.Dir] = true
	l.chain = append(l.chain, source.Dir)
	for _, include := range splitList(includes) {
		if err := l.load(include); err != nil {
			return err
		}
	}
	l.chain = l.chain[:len(l.chain)-1]

	for opt := range file.main().all() {
		if !slices.Contains([]string{"include", "summary", "description"}, opt.key) {
			l.notes = append(l.notes, fmt.Sprintf("%s in [main] of profile %s has no effect", opt.key, name))
		}
	}
	l.merged++
	for _, s := range file.sections {
		if s.name == "main" {
			continue
		}
		u, err := newUnit(s, name, source, l.merged)
		if err != nil {
			return err
		}
		if keys := l.units.uselessDrops(u); len(keys) > 0 {
			l.notes = append(l.notes, fmt.Sprintf("[%s] of profile %s drops what no included profile sets: %s", s.name, name, strings.Join(keys, ", ")))
		}
		l.units.merge(u)
	}
	return nil
}

func (l *loader) describeChain(last string) string {
	var names []string
	for _, dir := range l.chain {
		names = append(names, path.Base(dir))
	}
	return strings.Join(append(names, last), " > ")
}

func splitList(list string) []string {
	return slices.DeleteFunc(listSeparator.Split(strings.TrimSpace(list), -1), func(item string) bool { return item == "" })
}
