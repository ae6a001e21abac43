package tuned

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/hubward/hubward/api/reasons"
)

// testNode has the profile "main", the given ones, and the stock profile
// "stock". Its functions return their arguments, joined.
func testNode(main string, others map[string]string) Node {
	return Node{
		Find: func(name string) (sources []Source) {
			data, found := others[name]
			if name == "main" {
				data, found = main, true
			}
			if found {
				sources = append(sources, Source{Data: data, Dir: "/own/" + name})
			}
			if name == "stock" {
				sources = append(sources, Source{Data: "[sysctl]\ns.k=1\n[disk]\nreadahead=1", Dir: "/lib/stock", Stock: true})
			}
			return sources
		},
		Call: func(_ string, args []string) (string, error) { return strings.Join(args, "+"), nil },
		ReadVariables: func(name string) ([]byte, error) {
			if name != "/etc/tuned/v.conf" {
				return nil, fs.ErrNotExist
			}
			return []byte("# c\nv=7"), nil
		},
		CPUInfo: "processor : 0\nmodel name : AMD EPYC",
		Uname:   "Linux n 6.1 #1 x86_64",
	}
}

// describe writes a result on one line, with a * on what is stock.
func describe(r Resolved, err error) string {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Reason + ": " + err.Error()
	}
	star := map[bool]string{true: "*"}
	var out []string
	for _, s := range r.Settings {
		out = append(out, star[s.Stock]+Name(s.File)+string(s.Operator)+s.Value)
	}
	for _, s := range r.Sections {
		out = append(out, fmt.Sprint(star[s.Stock], s.Name, "/", s.Plugin, s.Options))
	}
	return strings.Join(append(out, r.Notes...), " | ")
}

var resolveCases = []struct {
	name, main string
	others     map[string]string

	// want is all of a result, or the start of an error.
	want string
}{
	{name: "operators and quotes", main: "[sysctl]\na.b=>1\na.c=< 2\na.d=\"3 4\"\na.e=>", want: "a.b>1 | a.c<2 | a.d=3 4 | a.e=>"},
	{name: "an operator on a list", main: "[sysctl]\na.b=>1 2", want: "InvalidProfile: profile main, [sysctl] a.b: > compares one integer"},
	{name: "a deprecated key", main: "[sysctl]\nnet.retrans_time=1", want: "InvalidProfile: profile main, [sysctl] net.retrans_time: the key is deprecated"},
	{name: "a key that climbs", main: "[sysctl]\nvm/../../x=1", want: "InvalidProfile: profile main, [sysctl] vm/../../x"},
	{name: "an indented key", main: "[sysctl]\na.b=1\n a.c=2", want: "InvalidProfile: profile main, [sysctl] a.b: the value has more than one line"},
	{name: "sysfs", main: "[sysfs]\n/sys/a/../b/[!x]*=>1", want: "/sys/b/[^x]*=>1"},
	{name: "sysfs that climbs", main: "[sysfs]\n/sys/../etc/passwd=x", want: "InvalidProfile: profile main, [sysfs] /sys/../etc/passwd: the path must lie under /sys/"},
	{name: "vm", main: "[vm]\ntransparent_hugepages=never\ndirty_bytes=8192", want: hugepagesEnabled + "=never | vm.dirty_bytes=8192"},
	{name: "percentages in vm", main: "[vm]\ndirty_bytes = 30%\ndirty_background_ratio=3", want: "vm.dirty_ratio=30 | vm.dirty_background_ratio=3"},
	{name: "too great a percentage", main: "[vm]\ndirty_bytes=101%", want: `InvalidProfile: profile main, [vm] dirty_bytes: "101%" is not a whole percentage`},
	{name: "bytes with a unit", main: "[vm]\ndirty_bytes=1G", want: `InvalidProfile: profile main, [vm] dirty_bytes: "1G" is neither`},
	{name: "a misspelled option of vm", main: "[vm]\ntransparent_huge_pages=never", want: "InvalidProfile: profile main, [vm] transparent_huge_pages: [vm] has no such option"},
	{name: "a sysctl's pattern", main: "[sysctl]\nnet.conf.[!l]*.x=0", want: "net.conf.[^l]*.x=0"},
	{name: "a broken pattern", main: "[sysctl]\nnet.conf.[a.x=0", want: "InvalidProfile: profile main, [sysctl] net.conf.[a.x"},
	{
		name: "two names of one value", main: "[sysctl]\nnet.ipv4.ip_forward=1\nnet.ipv4.conf.all.forwarding=0",
		want: "Conflict: profile main, [sysctl] net.ipv4.conf.all.forwarding: the kernel cannot hold both 0 and the net.ipv4.ip_forward=1 of [sysctl]",
	},
	{name: "two names that agree", main: "[sysctl]\nnet.ipv4.ip_forward=1\nnet.ipv4.conf.all.forwarding=1", want: "net.ipv4.ip_forward=1 | net.ipv4.conf.all.forwarding=1"},
	{name: "bytes beside a ratio", main: "[vm]\ndirty_bytes=8192\n[sysctl]\nvm.dirty_ratio=5", want: "Conflict: profile main, [sysctl] vm.dirty_ratio"},
	{
		name: "vm wins over the sysctl of an include, although that comes later", main: "[main]\ninclude=a\n[vm]\ndirty_bytes=30%\ndirty_background_bytes=9",
		others: map[string]string{"a": "[vm]\n[sysctl]\nvm.dirty_ratio=40\nvm.dirty_background_ratio=10"}, want: "vm.dirty_ratio=30 | vm.dirty_background_bytes=9",
	},
	{name: "a wrong value in vm", main: "[vm]\ntransparent_hugepages=no", want: "InvalidProfile: profile main, [vm] transparent_hugepages"},
	{name: "a misspelled section", main: "[sysclt]\na.b=1", want: `InvalidProfile: profile main, [sysclt]: TuneD has no plugin "sysclt"`},
	{name: "a yes that would disable", main: "[sysctl]\nenabled=yes\na.b=1", want: `InvalidProfile: profile main, [sysctl] enabled: TuneD would take "yes" for false`},
	{name: "a yes that would not replace", main: "[sysctl]\nreplace=TRUE", want: "InvalidProfile: profile main, [sysctl] replace: TuneD would take"},
	{name: "a misspelled drop", main: "[main]\ninclude=stock\n[sysctl]\ndrop=s.k,s.j\n[disk]\nenabled=0", want: "[sysctl] of profile main drops what no included profile sets: s.j"},
	{name: "devices where there are none", main: "[sysctl]\ndevices=eth0\na.b=1", want: "a.b=1 | devices in [sysctl] of profile main has no effect"},
	{name: "quoted command lines", main: "[bootloader]\ncmdline=a\ncmdline_b=\"b & c\"", want: "bootloader/bootloader[[cmdline a] [cmdline_b b & c]]"},
	{name: "a misspelled include", main: "[main]\nincludes=x", want: "includes in [main] of profile main has no effect"},

	{name: "variables", main: "[variables]\ninclude=/etc/tuned/v.conf\nw=${v}0\n[sysctl]\na.b=${w}\na.c=\\${w}", want: "a.b=70 | a.c=${w}"},
	{name: "an undefined variable", main: "[sysctl]\na.b=${x}", want: "InvalidProfile: profile main, [sysctl] a.b: ${x} is not defined"},
	{name: "an undefined variable beside an escaped one", main: "[sysctl]\na.b=\\${y}${x}", want: "InvalidProfile: profile main, [sysctl] a.b: ${x} is not defined"},
	{name: "an undefined variable in a condition", main: "[sysctl]\nuname_regex=${x}\na.b=1", want: "InvalidProfile: profile main, [sysctl] uname_regex: ${x} is not defined"},
	{name: "an undefined variable for TuneD", main: "[disk]\ndevices=${x}", want: "InvalidProfile: profile main, [disk] devices: ${x} is not defined"},
	{name: "variables from elsewhere", main: "[variables]\ninclude=/etc/tuned/../shadow", want: "InvalidProfile: profile main, [variables] include: a file of variables must lie in /etc/tuned"},
	{name: "variables that explode", main: "[variables]\na=" + strings.Repeat("x", 999) + "\nb=" + strings.Repeat("${a}", 99), want: "InvalidProfile: profile main, [variables] b: the value expands to over"},
	{name: "functions", main: "[sysctl]\na.b=${f:strip:x\\:y:${f:strip:1:2}}}\na.c=\\${f:exec:x}", want: "a.b=x:y+1+2} | a.c=${f:exec:x}"},

	{name: "a stock include", main: "[main]\ninclude=stock", want: "*s.k=1 | *disk/disk[[readahead 1]]"},
	{name: "an edited stock section", main: "[main]\ninclude=stock\n[sysctl]\ns.k=2\n[disk]\ndevices=sda", want: "s.k=2 | disk/disk[[devices sda] [readahead 1]]"},
	{name: "drop in another spelling", main: "[main]\ninclude=stock\n[sysctl]\ndrop=s/k\n[disk]\nenabled=no", want: ""},
	{name: "replace", main: "[main]\ninclude=stock\n[sysctl]\nreplace=1\na.b=1\n[disk]\nreplace=true", want: "a.b=1 | disk/disk[]"},
	{
		name: "a shared include counts once", main: "[main]\ninclude=a, -gone; b",
		others: map[string]string{"a": "[main]\ninclude=c\n[sysctl]\nx.y=a", "b": "[main]\ninclude=c", "c": "[sysctl]\nx.y=c"},
		want:   "x.y=a",
	},
	{
		name: "a profile includes the stock one that it hides", main: "[main]\ninclude=stock",
		others: map[string]string{"stock": "[main]\ninclude=stock\n[disk]\nenabled=0"}, want: "*s.k=1",
	},
	{name: "a missing include", main: "[main]\ninclude=gone", want: `ProfileNotFound: profile main includes "gone"`},
	{name: "a profile includes itself", main: "[main]\ninclude=main", want: "CircularInclude: profiles include each other in a circle (main > main)"},
	{
		name: "a circle", main: "[main]\ninclude=a", others: map[string]string{"a": "[main]\ninclude=b", "b": "[main]\ninclude=-a"},
		want: "CircularInclude: profiles include each other in a circle (main > a > b > a)",
	},
	{name: "a broken include", main: "[main]\ninclude=a", others: map[string]string{"a": "oops"}, want: "InvalidProfile: profile a, line 1"},

	{
		name: "conditions and priorities",
		main: "[a]\ntype=sysctl\npriority=1\ncpuinfo_regex=^model.*AMD\nx.a=1\n[b]\ntype=sysctl\nuname_regex=aarch64\nx.b=1\n[sysctl]\nx.c=1",
		want: "x.c=1 | x.a=1",
	},
}

func TestResolve(t *testing.T) {
	for _, c := range resolveCases {
		t.Run(c.name, func(t *testing.T) {
			resolved, err := Resolve("main", testNode(c.main, c.others))
			if got := describe(resolved, err); got != c.want && (err == nil || c.want == "" || !strings.HasPrefix(got, c.want)) {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestTheKernelsCommandLineKeepsItsHugePages(t *testing.T) {
	node := testNode("[vm]\ntransparent_hugepages=never", nil)
	node.Cmdline = "ro transparent_hugepage=always"
	if got, want := describe(Resolve("main", node)), "transparent_hugepages is left alone, as the kernel's command line sets it"; got != want {
		t.Errorf("got %s", got)
	}
}

var commandCases = map[string]string{
	"exec":                       "[sysctl]\na.b=${f:exec:id}",
	"exec in an include":         "[main]\ninclude=-${f:exec:id}",
	"exec in a variable":         "[variables]\nunused=${f:exec:id}",
	"exec in a condition":        "[sysctl]\nuname_regex=${f:exec:id}",
	"exec in a key":              "[modules]\n${f:exec:id}=1",
	"exec in an argument":        "[disk]\ndevices=${f:strip:${f:exec:id}}",
	"exec from variables":        "[variables]\na=ex\n[sysctl]\na.b=${f:${a}ec:id}",
	"exec from a function":       "[sysctl]\na.b=${f:${f:strip:exec}:id}",
	"exec that was escaped":      "[variables]\na=\\${f:exec:id}\n[sysctl]\na.b=${a}",
	"script":                     "[script]\nscript=/x",
	"script by type":             "[mine]\ntype=script\nscript=/x",
	"script by default":          "[DEFAULT]\ntype=script\n[mine]",
	"script in an include":       "[main]\ninclude=scripted",
	"script_pre":                 "[disk]\nscript_pre=/x",
	"script_post by variable":    "[variables]\nk=script_post\n[disk]\n${k}=/x",
	"service":                    "[service]\nservice.x=start",
	"an initrd":                  "[bootloader]\ninitrd_add_img=/x",
	"init":                       "[bootloader]\ncmdline_x=+init=/x",
	"systemd.run":                "[bootloader]\ncmdline=a systemd.run=/x",
	"a quote in grub.cfg":        "[bootloader]\ncmdline=a\" b",
	"a core dump handler":        "[sysctl]\nkernel/core_pattern=\" |/x\"",
	"modprobe":                   "[sysctl]\nkernel.modprobe=/x",
	"init after a vertical tab":  "[bootloader]\ncmdline=a\vinit=x",
	"init after a wide space":    "[bootloader]\ncmdline=a\u00a0init=x",
	"a path for init":            "[bootloader]\ncmdline=LD_PRELOAD=/x",
	"a sysctl at boot":           "[bootloader]\ncmdline=sysctl/kernel/modprobe=x",
	"a module's helper":          "[modules]\ndrbd=+r usermode_helper=/x",
	"a module's helper in sysfs": "[sysfs]\n/sys/module/nfs/parameters/cache_getent=/x",
	"a module by its path":       "[modules]\n/host/x.ko=+r",
	"cgroups among other files":  "[scheduler]\ncgroup_mount_point=/sys/fs/cgroup/../../../host/etc",
	"modprobe without a slash":   "[sysctl]\nkernel.modprobe=x",
	"modprobe by pattern":        "[sysctl]\nkernel.modprob?=x",
	"a dump handler by pattern":  "[sysctl]\n*.core_p*=|x",
	"uevent_helper by pattern":   "[sysfs]\n/sys/kernel/uevent_h*=/x",
}

func TestCommandsNeedPermission(t *testing.T) {
	for name, data := range commandCases {
		t.Run(name, func(t *testing.T) {
			node := testNode(data, map[string]string{"scripted": "[script]\nscript=x"})
			if got := describe(Resolve("main", node)); !strings.HasPrefix(got, reasons.CommandsNotAllowed) {
				t.Errorf("without permission, got %s", got)
			}
			node.AllowCommands = true
			if resolved, err := Resolve("main", node); err != nil || !resolved.RunsCommands {
				t.Errorf("with permission, got %+v, %v", resolved, err)
			}
		})
	}
}

func TestWhatOnlyLooksLikeACommandNeedsNoPermission(t *testing.T) {
	for _, data := range []string{
		"[sysctl]\nkernel.core_pattern=/var/core\nkernel.hotplug=\n# ${f:exec:id}",
		"[bootloader]\ncmdline=\"isolcpus=1-3 init_on_alloc=0 systemd.cpu_affinity=0\"",
		"[bootloader]\ncmdline=nohz_full=0-7:1/2",
		"[modules]\nnf_conntrack=+r hashsize=1\n[scheduler]\ncgroup_mount_point=/sys/fs/cgroup/cpuset",
		"[script]\nenabled=false\nscript=/x",
	} {
		if resolved, err := Resolve("main", testNode(data, nil)); err != nil || resolved.RunsCommands {
			t.Errorf("%q: got %+v, %v", data, resolved, err)
		}
	}
}
