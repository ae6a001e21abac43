package tuned

import (
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
)

// unit is a section other than [main]: one instance of a TuneD plugin.
type unit struct {
	name, plugin     string
	enabled, replace bool
	drop             []string

	// controls say where and when the unit applies, and options what it sets.
	controls, options options

	// profile is the last to have the section, and stock is true if only stock
	// profiles have.
	profile string
	stock   bool
}

var controlKeys = []string{"devices", "devices_udev_regex", "cpuinfo_regex", "uname_regex", "script_pre", "script_post", "priority"}

func newUnit(s *section, profile string, source Source, layer int) (*unit, error) {
	u := &unit{name: s.name, plugin: s.name, enabled: true, profile: profile, stock: source.Stock}
	for opt := range s.all() {
		opt.profile, opt.stock, opt.layer = profile, source.Stock, layer
		opt.value = strings.ReplaceAll(opt.value, "${i:PROFILE_DIR}", source.Dir)
		if opt.key == "script" && !path.IsAbs(opt.value) {
			opt.value = path.Join(source.Dir, opt.value)
		}
		var err error
		switch {
		case opt.key == "type":
			u.plugin = opt.value
		case opt.key == "enabled":
			u.enabled, err = parseSwitch(opt.value)
		case opt.key == "replace":
			u.replace, err = parseSwitch(opt.value)
		case opt.key == "drop":
			u.drop = splitList(opt.value)
		case slices.Contains(controlKeys, opt.key) && s.name != variablesUnit:
			u.controls.set(opt)
		default:
			u.options.set(opt)
		}
		if err != nil {
			return nil, u.at(opt, err)
		}
	}
	return u, nil
}

// parseSwitch refuses a value, such as "yes", that TuneD takes for false
// although it does not say so.
func parseSwitch(value string) (bool, error) {
	switch {
	case slices.Contains([]string{"true", "True", "1"}, value):
		return true, nil
	case slices.Contains([]string{"false", "0", "no", "n", "off"}, strings.ToLower(value)):
		return false, nil
	}
	return false, Errorf(reasons.InvalidProfile, "TuneD would take %.60q for false: write true or false", value)
}

// units are the sections of a profile and its includes, in order.
type units []*unit

// merge lays a unit over the one of its name.
func (us *units) merge(next *unit) {
	i := slices.IndexFunc(*us, func(u *unit) bool { return u.name == next.name })
	switch {
	case i < 0:
		*us = append(*us, next)
	case next.replace:
		(*us)[i] = next
	default:
		(*us)[i].update(next)
	}
}

// uselessDrops returns the keys that a unit drops although the included unit of its name does not set
// them.
func (us *units) uselessDrops(next *unit) []string {
	present := map[string]bool{}
	for _, u := range *us {
		if u.name == next.name {
			for opt := range u.options.all() {
				present[next.identity(opt.key)] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(next.drop), func(key string) bool { return present[next.identity(key)] })
}

func (u *unit) update(next *unit) {
	u.plugin, u.enabled, u.profile, u.stock = next.plugin, next.enabled, next.profile, u.stock && next.stock
	u.controls.take("devices") // TuneD inherits every control but this one
	for opt := range next.controls.all() {
		u.controls.set(opt)
	}
	dropped := map[string]bool{}
	for _, key := range next.drop {
		dropped[u.identity(key)] = true
	}
	for opt := range u.options.all() {
		if dropped[u.identity(opt.key)] {
			u.options.take(opt.key)
		}
	}
	for opt := range next.options.all() {
		if earlier, ok := u.options.get("script"); ok && opt.key == "script" && u.name == "script" {
			opt.value = earlier.value + "\n" + opt.value // scripts add up
		}
		u.options.set(opt)
	}
}

// identity is the same for all spellings of one key.
func (u *unit) identity(key string) string {
	if setting, err := Sysctl(key, ""); u.plugin == "sysctl" && err == nil {
		return setting.File
	}
	return key
}
