package tuned

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzProfile holds that whatever a profile says, it names no file outside the kernel's trees, runs no
// command unless it may, and means the same however an editor saved it.
func FuzzProfile(f *testing.F) {
	for _, c := range parseCases {
		f.Add(c.data)
	}
	for _, c := range resolveCases {
		f.Add(c.main)
	}
	for _, data := range commandCases {
		f.Add(data)
	}
	f.Add("[main]\ninclude=stock,-${f:virt_check:absent:other}\n[sysctl]\ndrop=o.k\n[vm]\ndirty_bytes=10%")
	f.Add("[main]\ninclude=${f:strip:x}\n[variables]\ninclude=/etc/tuned/v.conf\n[sysfs]\n/sys/a/*/b=${v}")
	f.Fuzz(func(t *testing.T, data string) {
		got := resolveFuzzed(data, false)
		if _, isFault := errors.AsType[*Error](got.err); got.err != nil && !isFault {
			t.Errorf("the error has no reason: %v", got.err)
		}
		if got.ranCommand || got.RunsCommands {
			t.Error("it ran a command")
		}
		expectHarmless(t, got.Resolved)

		allowed := resolveFuzzed(data, true)
		if allowed.err == nil && (got.err != nil) != allowed.RunsCommands {
			t.Errorf("RunsCommands is %v, and without leave to run any, the error is %v", allowed.RunsCommands, got.err)
		}

		saved := "\ufeff\r\n" + strings.Join(lines(data), " \t\r\n") + "\r\n"
		if !SameText(data, saved) {
			t.Errorf("%q is taken for another text", saved)
		}
		if again := resolveFuzzed(saved, false); (again.err == nil) != (got.err == nil) || !reflect.DeepEqual(again.Resolved, got.Resolved) {
			t.Errorf("it means %+v, and saved as %q, it means %+v", got, saved, again)
		}

		// A node gets only the profiles that Reach names.
		if file, err := Parse(data); err == nil {
			reached := Reach("main", map[string]*File{"main": file, "other": {}})
			if got.err == nil && got.neededOther && !slices.Contains(reached, "other") {
				t.Errorf("it includes the profile other, and Reach names only %q", reached)
			}
		}
	})
}

type fuzzedProfile struct {
	Resolved
	err error

	ranCommand, neededOther bool
}

// resolveFuzzed resolves a profile on a node that also has the profile other.
func resolveFuzzed(data string, allowCommands bool) (p fuzzedProfile) {
	node := testNode(data, map[string]string{"other": "[sysctl]\no.k=1\n[cpu]\ngovernor=performance"})
	find := node.Find
	node.AllowCommands = allowCommands
	node.Find = func(name string) []Source {
		p.neededOther = p.neededOther || name == "other"
		return find(name)
	}
	node.Call = func(name string, args []string) (string, error) {
		p.ranCommand = p.ranCommand || name == "exec"
		if len(args) == 0 {
			return "", nil
		}
		return args[len(args)-1], nil
	}
	p.Resolved, p.err = Resolve("main", node)
	return p
}

func expectHarmless(t *testing.T, r Resolved) {
	t.Helper()
	const lineBreaks = "\r\n\x00"
	for _, s := range r.Settings {
		inTree := strings.HasPrefix(s.File, SysctlDir) || strings.HasPrefix(s.File, SysfsDir)
		pipesCores := s.File == SysctlDir+"kernel/core_pattern" && strings.HasPrefix(s.Value, "|")
		if !inTree || pipesCores || strings.Contains(s.File+"/", "/../") || strings.ContainsAny(s.File+s.Value, lineBreaks) {
			t.Errorf("got the setting %+v", s)
		}
	}
	for _, s := range r.Sections {
		if s.Plugin == "script" || s.Plugin == "service" || strings.ContainsAny(s.Name+fmt.Sprint(s.Options), "\r\n") {
			t.Errorf("got the section %+v", s)
		}
		for _, pair := range s.Options {
			leavesQuotes := s.Plugin == "bootloader" && strings.HasPrefix(pair[0], "cmdline") && strings.ContainsAny(pair[1], "\"`$\\")
			if pair[0] == "script_pre" || pair[0] == "script_post" || leavesQuotes {
				t.Errorf("got the option %q in [%s]", pair, s.Name)
			}
		}
	}
}
