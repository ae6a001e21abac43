package tuned

import "testing"

func TestSysctlSpellings(t *testing.T) {
	for key, want := range map[string]string{
		"vm.swappiness":                    "/proc/sys/vm/swappiness",
		"vm/swappiness":                    "/proc/sys/vm/swappiness",
		"/vm/swappiness":                   "/proc/sys/vm/swappiness",
		"net.ipv4.conf.eth0/100.rp_filter": "/proc/sys/net/ipv4/conf/eth0.100/rp_filter",
		"net/ipv4/conf/eth0.100/rp_filter": "/proc/sys/net/ipv4/conf/eth0.100/rp_filter",
		"vm.//.//.etc":                     "",
		"vm/../../etc":                     "",
		"vm..swappiness":                   "",
		"":                                 "",
	} {
		if got, err := Sysctl(key, ""); got.File != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", key, got.File, err)
		}
	}
}

func TestSatisfiedBy(t *testing.T) {
	for _, c := range []struct {
		operator    Operator
		value, held string
		want        bool
	}{
		{Exactly, "1  2", "1\t2", true},
		{Exactly, "1", "2", false},
		{AtLeast, "10", "9", false},
		{AtLeast, "10", "10", true},
		{AtLeast, "10", "18446744073692774399", true},
		{AtLeast, "10", "11 12", false},
		{AtMost, "-1", "0", false},
		{AtMost, "10", "9", true},
	} {
		if got := (Setting{Operator: c.operator, Value: c.value}).SatisfiedBy(c.held); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
