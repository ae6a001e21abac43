package tuning

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/tuning/driver"
)

const grubConfig = "/boot/grub/grub.cfg"

// tuneDArguments finds the kernel arguments that TuneD has put into grubConfig.
var tuneDArguments = regexp.MustCompile(`(?m)^\s*set tuned_params="(.*)"`)

// bootSettings are what the running node has from TuneD, and keeps until it boots again: kernel arguments, and
// options such as "[systemd] cpu_affinity=0". Each has the entries that asked for it.
type bootSettings map[string][]string

// bootOptions lists the options of the profile that are read at boot, less those of the plugins that are
// not in effect.
func (rec *record) bootOptions(notInEffect []driver.Finding) (options []string) {
	if rec.Profile == nil || len(rec.TuneDOwners) == 0 {
		return nil
	}
	for _, section := range rec.Profile.Sections {
		if slices.ContainsFunc(notInEffect, func(f driver.Finding) bool { return f.Plugin == section.Plugin && f.Level != driver.Note }) {
			continue
		}
		for _, option := range section.Options {
			key, value := option[0], option[1]
			if section.Plugin == "systemd" && key == "cpu_affinity" ||
				section.Plugin == "modules" && strings.Contains(value, "=") ||
				section.Plugin == "bootloader" && strings.HasPrefix(key, "initrd_add") {
				options = append(options, "["+section.Plugin+"] "+key+"="+value)
			}
		}
	}
	return options
}

// bootArguments lists the arguments that TuneD has given to the running kernel, and has not undone yet.
func (rec *record) bootArguments(root host.Root) []string {
	if len(rec.TuneDOwners) == 0 {
		return nil
	}
	config, _ := root.ReadFile(grubConfig)
	given := tuneDArguments.FindSubmatch(config)
	if given == nil {
		return nil
	}
	cmdline, _ := root.ReadFile("/proc/cmdline")
	running := strings.Fields(string(cmdline))
	return slices.DeleteFunc(strings.Fields(string(given[1])), func(argument string) bool { return !slices.Contains(running, argument) })
}

// noteBootSettings records that settings are in effect for TuneD's present owners.
func (rec *record) noteBootSettings(settings []string) {
	if rec.BootSettings == nil {
		rec.BootSettings = bootSettings{}
	}
	for _, setting := range settings {
		rec.BootSettings[setting] = rec.TuneDOwners
	}
}

// checkBootSettings holds back the entries whose settings the node still runs with, although its next boot
// will lack them.
func (rec *record) checkBootSettings(root host.Root, r *report) {
	if len(rec.BootSettings) == 0 {
		return
	}
	// The administrator may give the kernel the same argument, so all of the file counts.
	config, _ := root.ReadFile(grubConfig)
	next := append(strings.Fields(strings.ReplaceAll(string(config), `"`, " ")), rec.bootOptions(nil)...)

	withdrawn := map[string][]string{}
	for _, setting := range slices.Sorted(maps.Keys(rec.BootSettings)) {
		if slices.Contains(next, setting) {
			continue
		}
		for _, owner := range rec.BootSettings[setting] {
			withdrawn[owner] = append(withdrawn[owner], setting)
		}
	}
	for owner, settings := range withdrawn {
		r.wait([]string{owner}, reasons.RebootRequired, "the node still runs with what was withdrawn ("+strings.Join(settings, ", ")+")"+rebootAdvice)
	}
	if len(withdrawn) == 0 && len(rec.TuneDOwners) == 0 {
		rec.BootSettings = nil
	}
}
