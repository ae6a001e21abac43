package tuned

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hubward/hubward/api/reasons"
)

// translator turns an option of a built-in plugin into a setting.
type translator func(key, value string) (Setting, error)

var translators = map[string]translator{"sysctl": fromSysctl, "sysfs": fromSysfs, "vm": fromVM}

const (
	hugepagesEnabled = SysfsDir + "kernel/mm/transparent_hugepage/enabled"
	hugepagesDefrag  = SysfsDir + "kernel/mm/transparent_hugepage/defrag"
)

var vmFiles = map[string]string{
	"transparent_hugepages":       hugepagesEnabled,
	"transparent_hugepage":        hugepagesEnabled,
	"transparent_hugepage.defrag": hugepagesDefrag,
	"dirty_bytes":                 SysctlDir + "vm/dirty_bytes",
	"dirty_ratio":                 SysctlDir + "vm/dirty_ratio",
	"dirty_background_bytes":      SysctlDir + "vm/dirty_background_bytes",
	"dirty_background_ratio":      SysctlDir + "vm/dirty_background_ratio",
}

// assignment is a setting, and where a profile has it.
type assignment struct {
	Setting

	unit   *unit
	option option
}

func (r *resolver) addSetting(translate translator, u *unit, final option) error {
	setting, err := translate(final.key, final.value)
	if err != nil {
		return &Error{Reason: reasons.InvalidProfile, Message: err.Error(), InSetting: true}
	}
	if vmFiles[final.key] == hugepagesEnabled && strings.Contains(r.node.Cmdline, "transparent_hugepage=") {
		r.Notes = append(r.Notes, final.key+" is left alone, as the kernel's command line sets it")
		return nil
	}
	setting.Stock, setting.Layer = final.stock, final.layer
	next := assignment{setting, u, final}
	if overridden, err := r.isOverridden(next); overridden || err != nil {
		return err
	}
	r.Settings, r.assigned[Identity(setting.File)] = append(r.Settings, setting), next
	return r.permit(settingCommand(setting))
}

// isOverridden settles a contradiction between two options that TuneD takes for unrelated. A profile wins over
// those that it includes, whatever the order of their sections, and must not contradict itself. A later section
// of the same plugin may override an earlier one.
func (r *resolver) isOverridden(next assignment) (bool, error) {
	for _, file := range []string{Identity(next.File), Counterpart(next.File)} {
		earlier, found := r.assigned[file]
		switch {
		case !found || !earlier.Contradicts(next.Setting), earlier.unit != next.unit && earlier.unit.plugin == next.unit.plugin:
		case earlier.Layer > next.Layer:
			return true, nil
		case earlier.Layer == next.Layer && !next.Stock:
			return false, &Error{Reason: reasons.Conflict, InSetting: true, Message: fmt.Sprintf(
				"the kernel cannot hold both %s and the %s=%s of [%s]: remove one of them", next.option.value, earlier.option.key, earlier.option.value, earlier.unit.name)}
		}
	}
	return false, nil
}

func fromSysctl(key, value string) (Setting, error) {
	setting, err := Sysctl(key, value)
	if err != nil {
		return setting, err
	}
	if name := path.Base(setting.File); name == "base_reachable_time" || name == "retrans_time" {
		return setting, fmt.Errorf("the key is deprecated: use %s_ms", name)
	}
	if len(value) > 1 && strings.ContainsAny(value[:1], "<>") {
		setting.Operator, setting.Value = Operator(value[:1]), strings.TrimSpace(value[1:])
		if integer(setting.Value) == nil {
			return setting, fmt.Errorf("%s compares one integer, which %q is not", setting.Operator, setting.Value)
		}
	}
	return setting, nil
}

func fromSysfs(key, value string) (Setting, error) {
	pattern := toPattern.Replace(path.Clean(key))
	if !strings.HasPrefix(pattern, SysfsDir) {
		return Setting{}, errors.New("the path must lie under " + SysfsDir)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return Setting{}, err
	}
	return Setting{File: pattern, Operator: Exactly, Value: value}, nil
}

func fromVM(key, value string) (Setting, error) {
	setting := Setting{File: vmFiles[key], Operator: Exactly, Value: value}
	switch {
	case setting.File == "":
		return setting, fmt.Errorf("[vm] has no such option: use one of %s, or set a sysctl in [sysctl]", strings.Join(slices.Sorted(maps.Keys(vmFiles)), ", "))
	case setting.File == hugepagesEnabled && !slices.Contains([]string{"always", "madvise", "never"}, value):
		return setting, fmt.Errorf("%q is not always, madvise or never", value)
	case setting.IsSysctl():
		return fromDirtyLimit(setting)
	}
	return setting, nil
}

// fromDirtyLimit takes a percentage in place of bytes for the ratio.
func fromDirtyLimit(s Setting) (Setting, error) {
	written := s.Value
	if percent, found := strings.CutSuffix(s.Value, "%"); found && strings.HasSuffix(s.File, "_bytes") {
		s.File, s.Value = Counterpart(s.File), strings.TrimSpace(percent)
	}
	n, err := strconv.ParseUint(s.Value, 10, 64)
	switch isRatio := strings.HasSuffix(s.File, "_ratio"); {
	case isRatio && (err != nil || n > 100):
		return s, fmt.Errorf("%q is not a whole percentage from 0 to 100", written)
	case !isRatio && (err != nil || n == 0):
		return s, fmt.Errorf("%q is neither a positive number of bytes nor a percentage, such as 10%%", written)
	}
	return s, nil
}
