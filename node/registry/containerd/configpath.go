package containerd

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/task"
)

const (
	defaultDir = "/etc/containerd/certs.d"

	// defaultPath is what an empty config_path means from containerd 2.2.
	defaultPath = defaultDir + ":/etc/docker/certs.d"

	marker = " # set by Hubward"
)

// hostsDir returns the first folder in which containerd looks for hosts.toml, or "" if it ignores them.
func (c *config) hostsDir() string {
	if dirs := c.hostsDirs(); len(dirs) > 0 {
		return dirs[0]
	}
	return ""
}

// hostsDirs returns all such folders, in order.
func (c *config) hostsDirs() (dirs []string) {
	value := c.configPath
	// Until 2.2.2, an empty value replaces the default.
	if value == "" && (!engine.Before(c.node, 2, 2, 2) || !c.explicit && !engine.Before(c.node, 2, 2)) {
		value = defaultPath
	}
	// The transfer service takes a whole list for the name of one folder.
	transfers := !engine.Before(c.node, 2, 1) && len(c.localPull) == 0
	if c.inlineAt != "" || transfers && strings.Contains(value, ":") {
		return nil
	}
	for _, dir := range filepath.SplitList(value) {
		dirs = append(dirs, path.Join("/", dir))
	}
	return dirs
}

// firstDir resolves a relative folder as a service, which starts in /, does.
func firstDir(configPath string) string {
	if configPath == "" {
		return ""
	}
	first, _, _ := strings.Cut(configPath, ":")
	return path.Join("/", first)
}

// wantedDir returns what config_path should be.
func (c *config) wantedDir() string {
	return firstDir(cmp.Or(c.configPath, c.ignoredPath, defaultDir))
}

// configPathError explains an empty hostsDir, and names the line to change.
func (c *config) configPathError(root host.Root) error {
	if c.inlineAt != "" {
		text, _ := root.ReadFile(c.inline.file)
		return task.Errorf(reasons.InlineMirrors, "containerd ignores hosts.toml: %s line %d has registry.%s, which cannot stand beside config_path; move those tables into the policy, set config_path = %q under %s, and restart containerd",
			c.inline.file, locate(text, append(c.inline.table(), c.inlineAt)).line, c.inlineAt, c.wantedDir(), c.inline.header())
	}
	if c.configPath == "" && c.ignoredPath != "" {
		text, _ := root.ReadFile(c.ignored.file)
		fix := fmt.Sprintf("containerd does not read that table in this configuration; move it under %s in %s", c.source.header(), c.source.file)
		if version := map[string]int{pluginV2: 2, pluginV3: 3}[c.ignored.plugin]; c.unversioned && (version == 2 || version == 3 && !engine.Before(c.node, 2, 0)) {
			fix = fmt.Sprintf("the file has no version; add version = %d as its first line", version)
		}
		return task.Errorf(reasons.ConfigPathIgnored, "containerd ignores hosts.toml: config_path in %s line %d is ignored because %s, and restart containerd",
			c.ignored.file, locate(text, c.ignored.key()).line, fix)
	}
	text, _ := root.ReadFile(c.source.file)
	setting := "config_path = " + engine.QuoteTOML(c.wantedDir())
	fix := fmt.Sprintf("add %s under %s", setting, c.source.header())
	if found := locate(text, c.source.key()); found.line > 0 {
		fix = fmt.Sprintf("change line %d to %s", found.line, setting)
	} else if len(text) == 0 {
		fix = fmt.Sprintf("write version = 2, and %s under %s", setting, pluginTable{plugin: pluginV2}.header())
	}
	if c.configPath == "" {
		return task.Errorf(reasons.ConfigPathUnset, "containerd ignores hosts.toml: config_path is not set in %s; %s, and restart containerd", c.source.file, fix)
	}
	return task.Errorf(reasons.ConfigPathIgnored, "containerd ignores hosts.toml: config_path in %s is a list, which this version does not split; %s, and restart containerd", c.source.file, fix)
}

// splice returns the smallest edit of text, the source file, that sets config_path.
func (c *config) splice(text []byte) hostfiles.Splice {
	s := hostfiles.Splice{Base: host.Digest(string(text)), Offset: len(text)}
	// The edit is found again by its text, which the file must not have yet, as in a line that is commented out.
	dir := engine.QuoteTOML(c.wantedDir())
	value := dir + marker
	for n := 2; bytes.Contains(text, []byte(value)); n++ {
		value = fmt.Sprintf("%s%s (%d)", dir, marker, n)
	}
	setting := "config_path = " + value
	if key := locate(text, c.source.key()); key.exact {
		s.Offset, s.Old, s.New = key.valueStart, string(text[key.valueStart:key.valueEnd]), value
	} else if table := locate(text, c.source.table()); table.exact {
		s.Offset, s.New = table.lineEnd, "\n"+setting
	} else if len(text) == 0 {
		s.New = fmt.Sprintf("version = 2\n\n%s\n%s\n", pluginTable{plugin: pluginV2}.header(), setting)
	} else {
		s.New = fmt.Sprintf("\n%s\n%s\n", c.source.header(), setting)
	}
	return s
}

func (p pluginTable) table() []string { return []string{"plugins", p.plugin, "registry"} }
func (p pluginTable) key() []string   { return append(p.table(), "config_path") }
func (p pluginTable) header() string  { return fmt.Sprintf("[plugins.%q.registry]", p.plugin) }

// position is where a key or table first appears in a TOML file.
type position struct {
	// line counts from 1, and is 0 if it does not appear.
	line, lineEnd int

	// exact is false if what appears is only something below it.
	exact                bool
	valueStart, valueEnd int
}

func locate(text []byte, want []string) position {
	var parser unstable.Parser
	parser.Reset(engine.BlankBOM(text))
	var table []string
	var first position
	for parser.NextExpression() {
		e := parser.Expression()
		var name []string
		if e.Kind == unstable.KeyValue {
			name = slices.Clone(table)
		}
		start := 0
		for key := e.Key(); key.Next(); {
			name, start = append(name, string(key.Node().Data)), int(key.Node().Raw.Offset)
		}
		if e.Kind != unstable.KeyValue {
			table = name
		}
		if len(name) < len(want) || !slices.Equal(name[:len(want)], want) {
			continue
		}
		line, _, _ := bytes.Cut(text[start:], []byte("\n"))
		found := position{line: 1 + bytes.Count(text[:start], []byte("\n")), lineEnd: start + len(bytes.TrimSuffix(line, []byte("\r")))}
		if len(name) == len(want) {
			if found.exact = true; e.Kind == unstable.KeyValue {
				raw := e.Value().Raw
				found.valueStart, found.valueEnd = int(raw.Offset), int(raw.Offset+raw.Length)
			}
			return found
		}
		if first.line == 0 {
			first = found
		}
	}
	return first
}
