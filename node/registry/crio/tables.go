package crio

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/node/registry/engine"
)

// table is a [[registry]] table of registries.conf.
type table struct {
	Prefix     string   `toml:"prefix"`
	Location   string   `toml:"location"`
	Insecure   bool     `toml:"insecure"`
	Blocked    bool     `toml:"blocked"`
	DigestOnly bool     `toml:"mirror-by-digest-only"`
	PullFrom   string   `toml:"pull-from-mirror"`
	Mirrors    []mirror `toml:"mirror"`

	// file has the table. It is empty for one that no file has.
	file string
}

type mirror struct {
	Location string `toml:"location"`
	Insecure bool   `toml:"insecure"`
	PullFrom string `toml:"pull-from-mirror"`
}

const digestOnly = "digest-only"

// confFile is registries.conf, or one of its drop-ins.
type confFile struct {
	Tables        []table           `toml:"registry"`
	Search        []string          `toml:"unqualified-search-registries"`
	Helpers       []string          `toml:"credential-helpers"`
	ShortNameMode string            `toml:"short-name-mode"`
	Aliases       map[string]string `toml:"aliases"`

	// V1 is the older format.
	V1 struct {
		Search, Insecure, Block struct{ Registries []string }
	} `toml:"registries"`
}

// The grammar of images' names, as the library has it.
const (
	domainPattern = `[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*(:[0-9]+)?`
	partPattern   = `[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*`
)

var (
	imageDomain = regexp.MustCompile(`^` + domainPattern + `$`)
	imagePath   = regexp.MustCompile(`^(/` + partPattern + `)*$`)
	imageName   = regexp.MustCompile(`^(` + domainPattern + `/)?` + partPattern + `(/` + partPattern + `)*$`)
)

// isRegistry reports whether the first part of an image's name is taken for a registry.
func isRegistry(host string) bool { return host == "localhost" || strings.ContainsAny(host, ".:") }

func namesRegistry(image string) bool {
	host, _, hasPath := strings.Cut(image, "/")
	return hasPath && isRegistry(host)
}

// load returns the file's tables, or why the library refuses the file, and with it all others.
func (f confFile) load(isDropIn bool) ([]table, error) {
	if err := f.convertV1(isDropIn); err != nil {
		return nil, err
	}
	var tables []table
	for i, t := range f.Tables {
		if err := t.normalize(); err != nil {
			return nil, fmt.Errorf("[[registry]] number %d %w", i+1, err)
		}
		for _, other := range f.Tables[:i] {
			if cmp.Or(other.Location, other.Prefix) == cmp.Or(t.Location, t.Prefix) && (other.Insecure != t.Insecure || other.Blocked != t.Blocked) {
				return nil, fmt.Errorf("two tables for %.80s differ in insecure or blocked", t.Location)
			}
		}
		// Within a file, the first table for a prefix wins.
		if f.Tables[i] = t; !slices.ContainsFunc(tables, func(other table) bool { return other.Prefix == t.Prefix }) {
			tables = append(tables, t)
		}
	}
	return tables, f.checkShortNames()
}

func (f *confFile) convertV1(isDropIn bool) error {
	v1 := f.V1
	switch {
	case v1.Search.Registries == nil && v1.Insecure.Registries == nil && v1.Block.Registries == nil:
		return nil
	case isDropIn:
		return errors.New("a drop-in may not have the older [registries.*] tables")
	case f.Tables != nil || f.Search != nil || f.Helpers != nil || f.ShortNameMode != "" || f.Aliases != nil:
		return errors.New("it mixes the older [registries.*] tables with newer settings")
	}
	f.Search = v1.Search.Registries
	for _, name := range slices.Concat(v1.Block.Registries, v1.Insecure.Registries) {
		has := func(names []string) bool {
			return slices.ContainsFunc(names, func(other string) bool { return trim(other) == trim(name) })
		}
		f.Tables = append(f.Tables, table{Location: name, Blocked: has(v1.Block.Registries), Insecure: has(v1.Insecure.Registries)})
	}
	return nil
}

func (f confFile) checkShortNames() error {
	if !slices.Contains([]string{"", "disabled", "enforcing", "permissive"}, f.ShortNameMode) {
		return errors.New("short-name-mode is not disabled, enforcing or permissive")
	}
	if slices.ContainsFunc(f.Search, func(name string) bool { return !imageDomain.MatchString(trim(name)) }) {
		return errors.New("unqualified-search-registries has something other than a host")
	}
	for short, full := range f.Aliases {
		if !imageName.MatchString(short) || namesRegistry(short) || full != "" && (!imageName.MatchString(full) || !namesRegistry(full)) {
			return errors.New("[aliases] must map names without a registry to names with one, and have no tag or digest")
		}
	}
	return nil
}

func (t *table) normalize() error {
	t.Location = trim(t.Location)
	t.Prefix = trim(cmp.Or(t.Prefix, t.Location))
	wildcard := strings.HasPrefix(t.Prefix, "*.")
	switch {
	case hasScheme(t.Location) || hasScheme(t.Prefix):
		return errors.New("has a URL, and needs a host with no scheme")
	case t.Location == "" && !wildcard:
		return errors.New("has no location")
	case wildcard && strings.ContainsAny(t.Prefix, "/@:"):
		return errors.New("has a port or a path after a wildcard")
	case t.PullFrom != "":
		return errors.New("has pull-from-mirror, which only a mirror may")
	}
	for i, m := range t.Mirrors {
		t.Mirrors[i].Location = trim(m.Location)
		switch {
		case trim(m.Location) == "" || hasScheme(m.Location):
			return errors.New("has a mirror whose location is missing, or has a scheme")
		case m.PullFrom != "" && t.DigestOnly:
			return errors.New("has both mirror-by-digest-only and pull-from-mirror")
		case !slices.Contains([]string{"", "all", digestOnly, "tag-only"}, m.PullFrom):
			return errors.New("has a pull-from-mirror that is not all, digest-only or tag-only")
		}
	}
	return nil
}

func trim(location string) string { return strings.TrimRight(location, "/") }

func hasScheme(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}

// match returns what follows the table's prefix in a location. A prefix with no port matches every port.
func (t table) match(location string) (rest string, ok bool) {
	if suffix, wildcard := strings.CutPrefix(t.Prefix, "*."); wildcard {
		var before string
		before, rest, ok = strings.Cut(location, "."+suffix)
		ok = ok && !strings.Contains(before, "/")
	} else {
		rest, ok = strings.CutPrefix(location, t.Prefix)
	}
	return rest, ok && (rest == "" || strings.ContainsAny(rest[:1], ":/@"))
}

// tableFor returns a table with exactly that prefix, which does for it what the administrator's tables do.
func (v *view) tableFor(prefix string) table {
	best, rest := table{}, ""
	for _, t := range v.tables {
		if after, ok := t.match(prefix); ok && cmp.Or(len(t.Prefix)-len(best.Prefix), strings.Compare(best.Prefix, t.Prefix)) > 0 {
			best, rest = t, after
		}
	}
	own := table{Prefix: prefix, Location: prefix, Insecure: best.Insecure, Blocked: best.Blocked, file: best.file}
	if best.Location != "" {
		own.Location = best.Location + rest
	}
	for _, m := range best.Mirrors {
		if m.Location += rest; best.DigestOnly {
			m.PullFrom = digestOnly
		}
		own.Mirrors = append(own.Mirrors, m)
	}
	return own
}

func (t table) appendTo(out []byte) []byte {
	out = fmt.Appendf(out, "\n[[registry]]\nprefix = %s\nlocation = %s\n", engine.QuoteTOML(t.Prefix), engine.QuoteTOML(t.Location))
	if t.Insecure {
		out = append(out, "insecure = true\n"...)
	}
	if t.Blocked {
		out = append(out, "blocked = true\n"...)
	}
	for _, m := range t.Mirrors {
		out = fmt.Appendf(out, "\n[[registry.mirror]]\nlocation = %s\n", engine.QuoteTOML(m.Location))
		if m.Insecure {
			out = append(out, "insecure = true\n"...)
		}
		if m.PullFrom != "" {
			out = fmt.Appendf(out, "pull-from-mirror = %s\n", engine.QuoteTOML(m.PullFrom))
		}
	}
	return out
}
