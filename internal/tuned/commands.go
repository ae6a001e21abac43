package tuned

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
)

// Each check in this file sees final values, and TuneD expands nothing after
// it, so no spelling of a command gets past. Plugins and functions that are not
// listed are refused, so a later TuneD brings no new way to run one.

var harmlessPlugins = []string{
	"acpi", "audio", "bootloader", "cpu", "disk", "eeepc_she", "irq", "irqbalance", "modules", "mounts", "net",
	"rtentsk", "scheduler", "scsi_host", "selinux", "sysctl", "sysfs", "systemd", "uncore", "usb", "video", "vm",
}

var harmlessFunctions = []string{
	"assertion", "assertion_non_equal", "calc_isolated_cores", "check_net_queue_count", "cpuinfo_check",
	"cpulist2devs", "cpulist2hex", "cpulist2hex_invert", "cpulist_invert", "cpulist_online", "cpulist_pack",
	"cpulist_present", "cpulist_unpack", "hex2cpulist", "intel_recommended_pstate", "kb2s", "log", "lscpu_check",
	"package2cpus", "package2uncores", "regex_search_ternary", "s2kb", "strip", "virt_check",
}

// bootCommand finds what could have a node start a program as it boots.
var bootCommand = regexp.MustCompile(strings.Join([]string{
	// What ends the quotes in grub.cfg, and what the kernel or TuneD may take
	// for a space.
	"[\"'`$\\\\;]", `[^\t -~]`,
	// A path or a URL, which init, the initrd and modules take under many
	// names. A list of CPUs has a slash only between digits.
	`(^|\D)/|/(\D|$)`,
	// A program, a unit or a sysctl by its name.
	`(^|[\s+])((rd)?init|(rd\.)?systemd[.](run|unit|wants|extra.unit|unit.dropin|set.credential|setenv|debug.shell)\S*|sysctl\.\S*)(=|\s|$)`,
}, "|"))

var moduleName = regexp.MustCompile(`^\w[-\w]*$`)

const cgroupDir = SysfsDir + "fs/cgroup/"

func (r *resolver) permit(command string) error {
	if command == "" {
		return nil
	}
	if !r.node.AllowCommands {
		return refuse(command)
	}
	r.RunsCommands = true
	return nil
}

func refuse(command string) error {
	return Errorf(reasons.CommandsNotAllowed, "%s can run commands as root on the node: remove it, or have the cluster's owner set nodeAgent.allowProfileCommands in the spoke chart", command)
}

func (r *resolver) call(name string, args []string) (string, error) {
	switch {
	case name == "exec":
		if err := r.permit("${f:exec}"); err != nil {
			return "", err
		}
	case !slices.Contains(harmlessFunctions, name):
		return "", Errorf(reasons.InvalidProfile, "TuneD has no function %.60q", name)
	}
	return r.node.Call(name, args)
}

func (r *resolver) permitPlugin(plugin string) error {
	switch {
	case plugin == "script", plugin == "service":
		return r.permit("the " + plugin + " plugin")
	case !slices.Contains(harmlessPlugins, plugin):
		return Errorf(reasons.InvalidProfile, "TuneD has no plugin %.60q: correct the section's name, or give it a type", plugin)
	}
	return nil
}

func optionCommand(plugin string, opt option) string {
	switch {
	case opt.key == "script_pre", opt.key == "script_post":
		return "a script"
	case slices.Contains(controlKeys, opt.key):
		return ""
	case plugin == "modules" && (!moduleName.MatchString(opt.key) || strings.Contains(opt.value, "/")):
		return "a path for modprobe or for a module"
	case plugin == "scheduler" && opt.key == "cgroup_mount_point" && !strings.HasPrefix(path.Clean(opt.value)+"/", cgroupDir):
		return "writing outside " + cgroupDir
	case plugin != "bootloader", opt.key == "skip_grub_config":
		return ""
	case !strings.HasPrefix(opt.key, "cmdline"):
		return "a change to the files that the node boots from"
	case bootCommand.MatchString(opt.value):
		return "this kernel command line"
	}
	return ""
}

// helperFiles name programs that the kernel starts. They are matched by their
// last element, since links give a file in sysfs many paths.
var helperFiles = []string{
	"modprobe", "hotplug", "poweroff_cmd", "uevent_helper", "release_agent", "register",
	"usermode_helper", "cache_getent", "hb_ctl_path",
}

func settingCommand(s Setting) string {
	named := func(file string) bool {
		matches, _ := path.Match(path.Base(s.File), file)
		return matches
	}
	if named("core_pattern") && strings.HasPrefix(strings.TrimSpace(s.Value), "|") ||
		slices.Contains(helperFiles, path.Base(s.File)) && s.Value != "" ||
		slices.ContainsFunc(helperFiles, named) && (strings.Contains(s.Value, "/") || s.IsSysctl() && s.Value != "") {
		return "this value of " + Name(s.File)
	}
	return ""
}

// RefuseCommand returns an *Error if a setting has the kernel start a program.
func RefuseCommand(s Setting) error {
	if command := settingCommand(s); command != "" {
		return refuse(command)
	}
	return nil
}
