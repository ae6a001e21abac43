package tuning

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// wants lists what the files should hold, weakest first: the profile, then the sysctls. As in sysctl.d,
// a key that is spelled out beats a pattern. Otherwise the profile's last line wins, and among sysctls the
// first entry by name, and then its longest pattern.
func (rec *record) wants(files *kernel.Node, r *report) []kernel.Want {
	var fromProfile, fromSysctls []kernel.Want
	if rec.Profile != nil {
		for _, setting := range rec.Profile.Settings {
			fromProfile = append(fromProfile, kernel.Want{Setting: setting, Owners: rec.Profile.Owners, FromProfile: true})
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(rec.Sysctls))) {
		byLength := func(a, b tuned.Setting) int { return cmp.Compare(patternLength(a), patternLength(b)) }
		for _, setting := range slices.SortedStableFunc(slices.Values(rec.Sysctls[name]), byLength) {
			fromSysctls = append(fromSysctls, kernel.Want{Setting: setting, Owners: []string{name}})
		}
	}
	return append(expand(fromProfile, files, r), expand(fromSysctls, files, r)...)
}

// patternLength is 0 for anything but a sysctl's pattern.
func patternLength(s tuned.Setting) int {
	if !s.IsSysctl() || !s.IsPattern() {
		return 0
	}
	return len(s.File)
}

// expand returns a Want for each file, with those of sysctls' patterns first.
func expand(wants []kernel.Want, files *kernel.Node, r *report) []kernel.Want {
	var first, last []kernel.Want
	for _, w := range wants {
		list := &last
		if patternLength(w.Setting) > 0 {
			list = &first
		}
		if !w.IsPattern() {
			*list = append(*list, w)
			continue
		}
		w.Pattern = w.File
		matches := files.Glob(w.Pattern)
		if len(matches) == 0 {
			r.note(w.Owners, "no file matches %s", tuned.Name(w.Pattern))
		}
		for _, w.File = range matches {
			*list = append(*list, w)
		}
	}
	return append(first, last...)
}
