package kernel_test

import (
	"errors"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// simulated is a kernel that rounds vm.pages down to a ten, refuses "bad", has one value for
// vm.twin and vm.other_twin, and couples vm.dirty_bytes with vm.dirty_ratio as Linux does.
type simulated struct {
	values  map[string]string
	writes  []string
	refused int
}

func (k *simulated) Read(file string) (string, error) {
	value, found := k.values[tuned.Name(file)]
	if !found {
		return "", fs.ErrNotExist
	}
	return value, nil
}

func (k *simulated) Write(file, value string) error {
	name := tuned.Name(file)
	if value == "bad" || name == "vm.dirty_bytes" && value == "0" {
		k.refused++
		return fs.ErrInvalid
	}
	k.writes = append(k.writes, name+"="+value)
	switch name {
	case "vm.pages":
		value = value[:len(value)-1] + "0"
	case "vm.twin", "vm.other_twin":
		k.values["vm.twin"], k.values["vm.other_twin"] = value, value
	case "vm.dirty_bytes":
		k.values["vm.dirty_ratio"] = "0"
	case "vm.dirty_ratio":
		k.values["vm.dirty_bytes"] = "0"
	}
	k.values[name] = value
	return nil
}

func (k *simulated) Identity(file string) string { return tuned.Identity(file) }

func neverHarmful(_, _, _ string) bool { return false }

func newKernel() *simulated {
	return &simulated{values: map[string]string{"vm.a": "50", "vm.b": "50", "vm.pages": "10", "vm.dirty_bytes": "0", "vm.dirty_ratio": "20"}}
}

// wants reads "vm.a=1 vm.b>2".
func wants(text string) (list []kernel.Want) {
	for field := range strings.FieldsSeq(text) {
		i := strings.IndexAny(field, "=<>")
		setting, _ := tuned.Sysctl(field[:i], field[i+1:])
		setting.Operator = tuned.Operator(field[i])
		list = append(list, kernel.Want{Setting: setting, Owners: []string{"test"}})
	}
	return kernel.Merge(newKernel(), list)
}

func TestApply(t *testing.T) {
	// A step changes values by hand, then applies, and expects writes.
	type step struct{ byHand, wants, writes string }
	for name, steps := range map[string][]step{
		"only a difference is written": {
			{"", "vm.a=1 vm.b=50", "vm.a=1"}, {"", "vm.a=1 vm.b=2", "vm.b=2"}, {"", "vm.b=2", "vm.a=50"},
		},
		"a change by hand is set back, also of a value that needed no write": {
			{"", "vm.a=1 vm.b=50", "vm.a=1"}, {"vm.a=7 vm.b=7", "vm.a=1 vm.b=50", "vm.a=1 vm.b=50"},
		},
		"a bound is measured against the original": {
			{"", "vm.a>90", "vm.a=90"}, {"", "vm.a>70", "vm.a=70"}, {"", "vm.a>10", "vm.a=50"}, {"", "vm.a<10", "vm.a=10"},
		},
		"a change by hand within a bound stays": {
			{"", "vm.a>90", "vm.a=90"}, {"vm.a=95", "vm.a>90", ""}, {"vm.a=80", "vm.a>90", "vm.a=90"},
		},
		"the last want wins, unless it is a bound that the one before meets": {
			{"", "vm.a=1 vm.a=2 vm.b=70 vm.b>60", "vm.a=2 vm.b=70"},
		},
		"a value that the kernel rounds comes to rest, and is still guarded": {
			{"", "vm.pages=25", "vm.pages=25 vm.pages=25"}, {"vm.pages=90", "vm.pages=25", "vm.pages=25"},
		},
		"a refused value holds back no other": {
			{"", "vm.a=1", "vm.a=1"}, {"", "vm.a=bad vm.gone=1 vm.b=2", "vm.b=2"},
		},
		"a value displaces its counterpart, which returns": {
			{"", "vm.dirty_ratio=40", "vm.dirty_ratio=40"},
			{"", "vm.dirty_ratio=40 vm.dirty_bytes=9000", "vm.dirty_bytes=9000"},
			{"", "vm.dirty_ratio=40", "vm.dirty_ratio=40"},
		},
		"a 0 does not displace its counterpart": {
			{"", "vm.dirty_bytes=9000 vm.dirty_ratio=0", "vm.dirty_bytes=9000"},
		},
		"counterparts may both be 0": {
			{"", "vm.dirty_bytes=0 vm.dirty_ratio=0", "vm.dirty_ratio=0"},
		},
		"a displaced value that had needed no write comes back too": {
			{"", "vm.dirty_ratio=20", ""}, {"", "vm.dirty_bytes=9000", "vm.dirty_bytes=9000"},
		},
		"a value that the kernel will not set to 0 is undone through its counterpart": {
			{"", "vm.dirty_bytes=9000", "vm.dirty_bytes=9000"}, {"", "", "vm.dirty_ratio=20"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			k, state := newKernel(), kernel.State{}
			apply := func(text string) (writes string, report kernel.Report) {
				k.writes = nil
				report, err := state.Apply(k, wants(text), neverHarmful, func() error { return nil })
				if err != nil {
					t.Fatal(err)
				}
				return strings.Join(k.writes, " "), report
			}
			for i, s := range steps {
				for _, w := range wants(s.byHand) {
					k.values[tuned.Name(w.File)] = w.Value
				}
				writes, report := apply(s.wants)
				if writes != s.writes || (len(report.Repairs) > 0) != (s.byHand != "" && writes != "") {
					t.Errorf("step %d wrote %q with repairs %v, want %q", i, writes, report.Repairs, s.writes)
				}
				if writes, _ := apply(s.wants); writes != "" {
					t.Errorf("step %d, repeated, wrote %q", i, writes)
				}
			}
			if apply(""); !maps.Equal(k.values, newKernel().values) || len(state) > 0 {
				t.Errorf("withdrawal left %v, and the state %v", k.values, state)
			}
		})
	}
}

func TestNothingIsWrittenUnlessItsOriginalIsSaved(t *testing.T) {
	k, state, full := newKernel(), kernel.State{}, errors.New("disk full")
	for range 2 {
		_, err := state.Apply(k, wants("vm.a=1"), neverHarmful, func() error {
			if tracked := state[tuned.SysctlDir+"vm/a"]; tracked == nil || tracked.Original != "50" || !tracked.Touched {
				t.Errorf("asked to save %+v", tracked)
			}
			return full
		})
		if !errors.Is(err, full) || len(k.writes) > 0 {
			t.Errorf("got %v, and the writes %v", err, k.writes)
		}
	}
}

func TestAnOriginalThatTheKernelRefusesIsReportedAndKept(t *testing.T) {
	k, state := newKernel(), kernel.State{}
	k.values["vm.a"] = "bad"
	var report kernel.Report
	for _, text := range []string{"vm.a=1", ""} {
		report, _ = state.Apply(k, wants(text), neverHarmful, func() error { return nil })
	}
	if len(report.Problems) != 1 || report.Problems[0].Kind != kernel.NotRestored || len(state) != 1 {
		t.Errorf("got %+v, and the state %v", report, state)
	}
}

func TestARefusedValueIsOfferedEverMoreRarelyAndAnotherAtOnce(t *testing.T) {
	k, state := newKernel(), kernel.State{}
	for range 200 {
		if report, _ := state.Apply(k, wants("vm.a=bad"), neverHarmful, func() error { return nil }); len(report.Problems) != 1 {
			t.Fatalf("got %+v", report)
		}
	}
	if k.refused != 9 { // Syncs 1, 2, 4, 8, 16, 32, 64, 128 and 192
		t.Errorf("the value was offered %d times", k.refused)
	}
	if report, _ := state.Apply(k, wants("vm.a=1"), neverHarmful, func() error { return nil }); len(report.Problems) > 0 || k.values["vm.a"] != "1" {
		t.Errorf("got %+v", report)
	}
}

func TestAValueThatAnotherFileOverwritesIsAProblemUntilThatGoes(t *testing.T) {
	k, state := newKernel(), kernel.State{}
	k.values["vm.twin"], k.values["vm.other_twin"] = "0", "0"
	apply := func(text string) []kernel.Problem {
		k.writes = nil
		report, _ := state.Apply(k, wants(text), neverHarmful, func() error { return nil })
		return report.Problems
	}
	for range 2 {
		problems := apply("vm.twin=1 vm.a=1 vm.other_twin=0")
		if len(problems) != 1 || problems[0].Kind != kernel.Overwritten || !strings.Contains(problems[0].Err.Error(), "vm.other_twin") {
			t.Fatalf("got %+v", problems)
		}
	}
	if len(k.writes) > 0 {
		t.Errorf("it does not come to rest, and wrote %v", k.writes)
	}
	if problems := apply("vm.twin=1"); len(problems) > 0 || k.values["vm.twin"] != "1" {
		t.Errorf("got %+v, and the values %v", problems, k.values)
	}
}
