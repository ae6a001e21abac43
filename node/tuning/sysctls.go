package tuning

import (
	"maps"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// acceptSysctls takes each entry's sysctls into the record, whole or not at all.
func (t *Task) acceptSysctls(rec *record, entries []task.Entry, files *kernel.Node, r *report) {
	accepted := map[string][]tuned.Setting{}
	for _, entry := range entries {
		settings, good := t.checkSysctls(entry, files, r)
		if !good || entry.Hold {
			settings = rec.Sysctls[entry.Name]
			if !t.options.AllowCommands {
				settings = slices.DeleteFunc(settings, func(s tuned.Setting) bool { return tuned.RefuseCommand(s) != nil })
			}
		}
		if len(settings) > 0 {
			accepted[entry.Name] = settings
		}
	}
	rec.Sysctls = accepted
}

func (t *Task) checkSysctls(entry task.Entry, files *kernel.Node, r *report) (settings []tuned.Setting, good bool) {
	owners := []string{entry.Name}
	for _, key := range slices.Sorted(maps.Keys(entry.Sysctls)) {
		setting, err := tuned.Sysctl(key, string(entry.Sysctls[key]))
		if err == nil && !t.options.AllowCommands {
			err = tuned.RefuseCommand(setting)
		}
		if err != nil {
			r.failWith(owners, reasons.KeyNotFound, err)
			return nil, false
		}
		settings = append(settings, setting)
	}
	return settings, checkFiles(settings, owners, files, r)
}

// checkFiles reports whether the node has every file that a user named.
func checkFiles(settings []tuned.Setting, owners []string, files *kernel.Node, r *report) bool {
	good := true
	for _, setting := range settings {
		if setting.Stock || setting.IsPattern() && (!setting.IsSysctl() || mayMatch(setting.File, files)) {
			continue
		}
		if _, err := files.Read(setting.File); err != nil {
			r.addProblem(kernel.Problem{Want: kernel.Want{Setting: setting, Owners: owners}, Kind: kernel.Unreadable, Err: err})
			good = false
		}
	}
	return good
}

// mayMatch tells a pattern for interfaces that the node has yet to get from a misspelt key.
func mayMatch(pattern string, files *kernel.Node) bool {
	elements := strings.Split(pattern, "/")
	for i, element := range elements[:len(elements)-1] {
		if (tuned.Setting{File: element}).IsPattern() {
			elements[i] = "*"
		}
	}
	return len(files.Glob(strings.Join(elements, "/"))) > 0
}
