package tuned

import (
	"errors"
	"fmt"
	"path"
	"slices"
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
}

// isBuiltIn is false for the options of [vm] that later versions of TuneD add.
func isBuiltIn(plugin, key string) bool { return plugin != "vm" || vmFiles[key] != "" }

func (r *resolver) addSetting(translate translator, final option) error {
	setting, err := translate(final.key, final.value)
	if err != nil {
		return Errorf(reasons.InvalidProfile, "%v", err)
	}
	if vmFiles[final.key] == hugepagesEnabled && strings.Contains(r.node.Cmdline, "transparent_hugepage=") {
		r.Notes = append(r.Notes, final.key+" is left alone, as the kernel's command line sets it")
		return nil
	}
	setting.Stock = final.stock
	r.Settings = append(r.Settings, setting)
	return r.permit(settingCommand(setting))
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
	pattern := strings.NewReplacer("[!", "[^", `\`, `\\`).Replace(path.Clean(key))
	if !strings.HasPrefix(pattern, SysfsDir) {
		return Setting{}, errors.New("the path must lie under " + SysfsDir)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return Setting{}, err
	}
	return Setting{File: pattern, Operator: Exactly, Value: value}, nil
}

func fromVM(key, value string) (Setting, error) {
	file := vmFiles[key]
	if file == hugepagesEnabled && !slices.Contains([]string{"always", "madvise", "never"}, value) {
		return Setting{}, fmt.Errorf("%q is not always, madvise or never", value)
	}
	return Setting{File: file, Operator: Exactly, Value: value}, nil
}
