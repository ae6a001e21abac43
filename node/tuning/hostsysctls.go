package tuning

import (
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
)

// sysctlDirs are those of sysctl.d(5). A file hides those of its name in later
// folders.
var sysctlDirs = []string{"/etc/sysctl.d", "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d", "/lib/sysctl.d"}

// hostSysctl is a line of the node's own configuration.
type hostSysctl struct {
	tuned.Setting
	source string

	// exempts is true for a line "-key", which keeps patterns from setting it.
	exempts bool
}

// hostSysctls are in the order in which the node applies them at boot.
type hostSysctls []hostSysctl

// readHostSysctls skips what it cannot read, because its result is used only for notes.
func readHostSysctls(root host.Root) hostSysctls {
	var all hostSysctls
	for _, source := range append(root.DropIns(sysctlDirs), "/etc/sysctl.conf") {
		data, _ := root.ReadFile(source)
		for line := range strings.Lines(strings.ReplaceAll(string(data), "\r", "\n")) {
			key, value, found := strings.Cut(strings.TrimSpace(line), "=")
			if !found && !strings.HasPrefix(key, "-") || strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";") {
				continue
			}
			if setting, err := tuned.Sysctl(strings.TrimPrefix(strings.TrimSpace(key), "-"), strings.TrimSpace(value)); err == nil {
				all = append(all, hostSysctl{Setting: setting, source: source, exempts: !found})
			}
		}
	}
	return all
}

// find returns the line that decides a file's value at boot: the last to name
// it, or else the last whose pattern matches.
func (all hostSysctls) find(file string) (line hostSysctl, found bool) {
	for _, candidate := range slices.Backward(all) {
		if candidate.File == file {
			return candidate, !candidate.exempts
		}
		if matches, _ := path.Match(candidate.File, file); matches && !found && !candidate.exempts {
			line, found = candidate, true
		}
	}
	return line, found
}
