package tuned

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hubward/hubward/api/reasons"
)

// Node is what a profile's meaning depends on.
type Node struct {
	// Find returns the definitions of a name: a Tuning's, then the stock one.
	Find func(name string) []Source

	// Call evaluates a function. Its errors come back from Resolve, wrapped.
	Call Function

	// ReadVariables reads a file that [variables] includes.
	ReadVariables func(name string) ([]byte, error)

	// CPUInfo, Uname and Cmdline are /proc/cpuinfo, the fields of uname(2)
	// joined by spaces, and /proc/cmdline.
	CPUInfo, Uname, Cmdline string

	// AllowCommands lets a profile run programs of its choosing.
	AllowCommands bool
}

// Resolved is a profile on one node, with nothing left to include or expand.
// Agents keep it on nodes, so it may gain fields but not lose or change any.
type Resolved struct {
	// Settings come from [sysctl], [sysfs] and [vm], in order.
	Settings []Setting `json:"settings,omitempty"`

	// Sections are the rest, for TuneD, in order.
	Sections []Section `json:"sections,omitempty"`

	// Notes say what in the profile has no effect.
	Notes []string `json:"notes,omitempty"`

	// RunsCommands is true if the profile needs Node.AllowCommands.
	RunsCommands bool `json:"runsCommands,omitempty"`
}

// Section is an instance of a TuneD plugin.
type Section struct {
	Name   string `json:"name"`
	Plugin string `json:"plugin"`

	// Options are pairs of a key and its final value.
	Options [][2]string `json:"options"`

	// Variables are the environment of scripts, if the section has any.
	Variables map[string]string `json:"variables,omitempty"`

	// Stock is true if only profiles that ship with TuneD have the section.
	Stock bool `json:"stock,omitempty"`
}

// Resolve works out what a profile means on a node. A fault in the profile is
// an *Error, perhaps wrapped.
func Resolve(name string, node Node) (Resolved, error) {
	r := resolver{node: node, variables: map[string]string{}, assigned: map[string]assignment{}}
	l := loader{find: node.Find, call: r.call, loaded: map[string]bool{}}
	if err := l.load(name); err != nil {
		return Resolved{}, err
	}
	r.Notes = l.notes

	active, err := r.activeUnits(l.units)
	if err != nil {
		return Resolved{}, err
	}
	for _, u := range active {
		if err := r.add(u); err != nil {
			return Resolved{}, err
		}
	}
	return r.Resolved, nil
}

type resolver struct {
	Resolved
	node      Node
	variables map[string]string

	// assigned has the last of Settings for each Identity.
	assigned map[string]assignment
}

// activeUnits defines the variables, and returns the units that apply to the
// node, by priority.
func (r *resolver) activeUnits(all units) (units, error) {
	if i := slices.IndexFunc(all, func(u *unit) bool { return u.name == variablesUnit }); i >= 0 {
		if err := r.defineVariables(all[i]); err != nil {
			return nil, err
		}
		all = slices.Delete(all, i, i+1)
	}

	var active units
	priority := map[*unit]int{}
	for _, u := range all {
		applies, err := r.applies(u)
		if err != nil {
			return nil, err
		}
		if !applies {
			continue
		}
		if opt, ok := u.controls.take("priority"); ok {
			if priority[u], err = strconv.Atoi(opt.value); err != nil {
				return nil, u.at(opt, Errorf(reasons.InvalidProfile, "%q is not an integer", opt.value))
			}
		}
		active = append(active, u)
	}
	slices.SortStableFunc(active, func(a, b *unit) int { return cmp.Compare(priority[a], priority[b]) })
	return active, nil
}

func (r *resolver) applies(u *unit) (bool, error) {
	if !u.enabled {
		return false, nil
	}
	for _, condition := range [][2]string{{"cpuinfo_regex", r.node.CPUInfo}, {"uname_regex", r.node.Uname}} {
		opt, ok := u.controls.take(condition[0])
		if !ok {
			continue
		}
		if found, err := r.search(opt.value, condition[1]); err != nil || !found {
			return false, u.at(opt, err)
		}
	}
	return true, nil
}

func (r *resolver) search(pattern, text string) (bool, error) {
	pattern, err := r.expandFully("(?m)" + pattern)
	if err != nil {
		return false, err
	}
	if re, err := regexp.Compile(pattern); err == nil {
		return re.MatchString(text), nil
	}
	// Python's expressions can do more than Go's, such as look around.
	found, err := r.call("regex_search_ternary", []string{text, pattern, "yes", "no"})
	return found == "yes", err
}

// add turns a unit into settings, and what is left of it into a section.
func (r *resolver) add(u *unit) error {
	if err := r.permitPlugin(u.plugin); err != nil {
		return fmt.Errorf("profile %s, [%s]: %w", u.profile, u.name, err)
	}
	translate, builtIn := translators[u.plugin]
	if builtIn {
		for _, key := range []string{"devices", "devices_udev_regex"} {
			if opt, ok := u.controls.take(key); ok {
				r.Notes = append(r.Notes, fmt.Sprintf("%s in [%s] of profile %s has no effect", key, u.name, opt.profile))
			}
		}
	}
	rest := Section{Name: u.name, Plugin: u.plugin, Stock: u.stock, Options: [][2]string{}}
	for _, written := range slices.AppendSeq(slices.Collect(u.controls.all()), u.options.all()) {
		opt, err := r.finish(u, written)
		if err != nil {
			return u.at(written, err)
		}
		if _, control := u.controls.get(written.key); builtIn && !control {
			err = r.addSetting(translate, u, opt)
		} else {
			rest.Options = append(rest.Options, [2]string{opt.key, opt.value})
		}
		if err != nil {
			return u.at(written, err)
		}
	}
	if slices.ContainsFunc(rest.Options, func(pair [2]string) bool { return strings.HasPrefix(pair[0], "script") }) {
		rest.Variables = r.variables
	}
	if !builtIn || len(rest.Options) > 0 {
		r.Sections = append(r.Sections, rest)
	}
	return nil
}

var quoted = regexp.MustCompile(`^"(.*)"$`)

// finish gives an option its final key and value, and checks them.
func (r *resolver) finish(u *unit, opt option) (option, error) {
	// TuneD joins the command lines before it unquotes them, which would leave
	// quotes inside those of grub.cfg.
	if u.plugin == "sysctl" || u.plugin == "bootloader" {
		opt.value = quoted.ReplaceAllString(opt.value, "$1")
	}
	var err error
	if opt.key, err = r.expandFully(opt.key); err != nil {
		return opt, err
	}
	if opt.value, err = r.expandFully(opt.value); err != nil {
		return opt, err
	}
	opt.value = strings.TrimSpace(opt.value)

	// TuneD copies values into files whose next line could be a command.
	if strings.ContainsAny(opt.key+opt.value, "\r\n\x00") && u.plugin != "script" {
		return opt, Errorf(reasons.InvalidProfile, "the value has more than one line; an indented line continues the one above it")
	}
	return opt, r.permit(optionCommand(u.plugin, opt))
}

func (r *resolver) expand(text string) (string, error) { return expand(text, r.variables, r.call) }

// expandFully is for text that takes effect, where a variable that is left over
// is a mistake.
func (r *resolver) expandFully(text string) (string, error) {
	expanded, err := r.expand(text)
	for _, use := range variableUse.FindAllString(expanded, -1) {
		if err == nil && !strings.Contains(text, `\`+use) {
			err = Errorf(reasons.InvalidProfile, "%s is not defined in [variables]", use)
		}
	}
	return expanded, err
}

// at adds to an error the place of the option that caused it.
func (u *unit) at(opt option, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("profile %s, [%s] %s: %w", opt.profile, u.name, opt.key, err)
}
