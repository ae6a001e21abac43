package containerd

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

// decode also refuses what only the TOML library of the node's containerd does.
func decode[T any](node spokev1.NodeInfo, name string, text []byte, value *T) error {
	if err := engine.DecodeTOML(name, text, value); err != nil {
		return err
	}
	if !engine.Before(node, 2, 0) {
		if bytes.HasPrefix(text, []byte("\ufeff")) {
			return task.Errorf(reasons.RuntimeConfigInvalid, "%s begins with a byte order mark, which containerd 2 refuses; save it without one", name)
		}
		return nil
	}
	for _, table := range tables(text) {
		if strings.ContainsAny(strings.Join(table, ""), "[]") {
			return task.Errorf(reasons.RuntimeConfigInvalid, "%s has an IPv6 address in the name of a table, which containerd 1.x cannot parse; use a DNS name", name)
		}
	}
	return nil
}

// tables returns the names of a valid file's tables, in order.
func tables(text []byte) (names [][]string) {
	var parser unstable.Parser
	parser.Reset(engine.BlankBOM(text))
	for parser.NextExpression() {
		if e := parser.Expression(); e.Kind == unstable.Table {
			names = append(names, nameOf(e))
		}
	}
	return names
}

// keysOf returns the full names of a valid file's tables and values, in order.
func keysOf(text []byte) (names [][]string) {
	var (
		parser unstable.Parser
		table  []string
	)
	parser.Reset(engine.BlankBOM(text))
	for parser.NextExpression() {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			names = append(names, slices.Concat(table, nameOf(e)))
		} else {
			table = nameOf(e)
			names = append(names, table)
		}
	}
	return names
}

func nameOf(e *unstable.Node) (name []string) {
	for part := e.Key(); part.Next(); {
		name = append(name, string(part.Node().Data))
	}
	return name
}

// pluginNames are the places where a file names plugins.
type pluginNames struct {
	Disabled []string            `toml:"disabled_plugins"`
	Required []string            `toml:"required_plugins"`
	Plugins  map[string]struct{} `toml:"plugins"`
}

// checkVersions returns an error if containerd would not start with these files.
func checkVersions(node spokev1.NodeInfo, files []configFile) error {
	newest := 4
	if engine.Before(node, 2, 0) {
		newest = 2
	} else if engine.Before(node, 2, 3) {
		newest = 3
	}
	first, merged := 0, 0
	for _, f := range files {
		if f.Version != 0 {
			merged = f.Version
		}
		if first == 0 {
			first = f.Version
		}
		if f.Version > first && !engine.Before(node, 2, 3) {
			return task.Errorf(reasons.RuntimeConfigInvalid, "%s has version = %d, and containerd refuses an import that is newer than the main file's %d; make them agree", f.name, f.Version, first)
		}
	}
	for _, f := range files {
		if f.Version > newest && f.Version == merged {
			return task.Errorf(reasons.RuntimeConfigInvalid, "%s has version = %d, and this containerd knows none above %d; fix it by hand", f.name, f.Version, newest)
		}
		if name := f.shortPluginName(node, merged); name != "" {
			return task.Errorf(reasons.RuntimeConfigInvalid, "%s names the plugin %.80q, which containerd refuses from version = 2 on; use its full name, which begins with io.containerd", f.name, name)
		}
	}
	return nil
}

// shortPluginName returns a name in the style of version 1 that containerd refuses, or "".
func (f configFile) shortPluginName(node spokev1.NodeInfo, merged int) string {
	names, version := slices.Concat(f.names.Disabled, f.names.Required), f.Version
	isShort := func(name string) bool { return !strings.Contains(name, ".") }
	if engine.Before(node, 2, 0) {
		// 1.x checks the tables too, and only once the files are merged.
		names, version = append(names, slices.Sorted(maps.Keys(f.names.Plugins))...), merged
		isShort = func(name string) bool {
			return !strings.HasPrefix(name, "io.containerd.") || strings.Count(name, ".") < 3
		}
	}
	if at := slices.IndexFunc(names, isShort); at >= 0 && version >= 2 {
		return names[at]
	}
	return ""
}
