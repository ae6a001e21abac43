package tuning

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// kubeletDefaults are the values without which a kubelet that has protectKernelDefaults does not start.
var kubeletDefaults = map[string]string{
	tuned.SysctlDir + "vm/overcommit_memory":      "1",
	tuned.SysctlDir + "vm/panic_on_oom":           "0",
	tuned.SysctlDir + "kernel/panic":              "10",
	tuned.SysctlDir + "kernel/panic_on_oops":      "1",
	tuned.SysctlDir + "kernel/keys/root_maxkeys":  "1000000",
	tuned.SysctlDir + "kernel/keys/root_maxbytes": "25000000",
}

const (
	protectFlag = "protect-kernel-defaults"

	// kubeletRecheck spares the node a walk through its processes in every Sync.
	kubeletRecheck = 10 * time.Second
)

// kubeletConfigs are where distributions keep the kubelet's configuration, and its drop-ins.
var kubeletConfigs = []struct{ file, dir string }{
	{"/var/lib/kubelet/config.yaml", ""},                                             // kubeadm
	{"/etc/kubernetes/kubelet/config.json", "/etc/kubernetes/kubelet/config.json.d"}, // EKS
	{"/etc/kubernetes/kubelet/kubelet-config.json", ""},                              // EKS on Amazon Linux 2
	{"/etc/kubernetes/kubelet/config", ""},                                           // Bottlerocket
	{"/etc/kubernetes/kubelet.yaml", ""},                                             // Talos
	{"/etc/kubernetes/kubelet.conf", ""},                                             // OpenShift
	{"", "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d"},
	{"", "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d"},
}

// flagFiles are where a kubelet gets its flags from. k3s has the kubelet built in, and hides its own arguments.
var (
	flagFiles = []string{
		"/etc/default/kubelet", "/etc/sysconfig/kubelet", "/var/lib/kubelet/kubeadm-flags.env", // AKS and kubeadm
		"/etc/rancher/k3s/config.yaml", "/etc/rancher/k3s/config.yaml.d/*.yaml", "/etc/systemd/system/k3s*.service",
		"/etc/rancher/rke2/config.yaml", "/etc/rancher/rke2/config.yaml.d/*.yaml",
	}
	flagIsOn = regexp.MustCompile(`(?m)^[^#\n]*` + protectFlag + `["']?([:=]\s*["']?true|\s+[-\\]|$)`)
)

// kubelet finds out whether the node's kubelet protects the kernel's defaults.
type kubelet struct {
	root host.Root

	protection string
	checked    time.Time

	// lastRunning is the protection that the kubelet had when it was last seen running.
	lastRunning string
}

// protects says why the kubelet must be taken to have protectKernelDefaults, or returns "".
func (k *kubelet) protects() string {
	if time.Since(k.checked) > kubeletRecheck {
		k.protection, k.checked = k.findProtection(), time.Now()
	}
	return k.protection
}

// admit leaves out the wants that would keep the kubelet from starting, and reports them.
func (k *kubelet) admit(wants []kernel.Want, files kernel.Files, r *report) []kernel.Want {
	return slices.DeleteFunc(wants, func(w kernel.Want) bool {
		required, checked := kubeletDefaults[files.Identity(w.File)]
		if !checked || w.SatisfiedBy(required) || k.protects() == "" {
			return false
		}
		message := fmt.Sprintf("%s is not set to %s, since the kubelet would not start again unless it is %s: %s", tuned.Name(w.File), w.Value, required, k.protects())
		if w.Stock {
			r.note(w.Owners, "%s", message)
		} else {
			r.fail(w.Owners, reasons.KubeletProtected, "%s; remove the key, or turn that off first", message)
		}
		return true
	})
}

// needs reports whether the kubelet would not start again if a file lost this value.
func (k *kubelet) needs(file, value string) bool {
	required, checked := kubeletDefaults[file]
	return checked && value == required && k.protects() != ""
}

// findProtection asks the running kubelet's command line. A kubelet that has stopped keeps its protection,
// because a value that is written while it restarts would keep it from ever coming back.
func (k *kubelet) findProtection() string {
	if processes := k.root.Processes("kubelet"); len(processes) > 0 {
		k.lastRunning = protectionOf(k.root, processes[0])
		return k.lastRunning
	}
	return cmp.Or(k.lastRunning, protectionInUsualFiles(k.root))
}

// protectionInUsualFiles is for a kubelet that is restarting, runs in a container, or is built into another program.
func protectionInUsualFiles(root host.Root) string {
	for _, config := range kubeletConfigs {
		if !root.Exists(config.file) {
			config.file = ""
		}
		if why := protectionIn(root, config.file, config.dir); why != "" {
			return why
		}
	}
	for _, pattern := range flagFiles {
		for _, name := range root.Glob(pattern) {
			if data, _ := root.ReadFile(name); flagIsOn.Match(data) {
				return name + " has " + protectFlag
			}
		}
	}
	return ""
}

// protectionOf follows the kubelet's own order: the last flag wins over the files.
func protectionOf(root host.Root, process host.Process) string {
	for _, arg := range slices.Backward(process.Args) {
		if name, value, hasValue := strings.Cut(arg, "="); name == "--"+protectFlag {
			if on, _ := strconv.ParseBool(value); on || !hasValue {
				return "it runs with --" + protectFlag
			}
			return ""
		}
	}
	return protectionIn(root, process.FlagOr("", "config"), process.FlagOr("", "config-dir"))
}

// protectionIn reads a configuration file and a folder of drop-ins, of which the last wins. Either may be "".
func protectionIn(root host.Root, file, dir string) string {
	var names []string
	if file != "" {
		names = append(names, file)
	}
	if dir != "" {
		names = append(names, dropIns(root, dir)...)
	}
	for _, name := range slices.Backward(names) {
		var config struct {
			Protect *bool `json:"protectKernelDefaults"`
		}
		data, err := root.ReadFile(name)
		switch {
		case err != nil || yaml.Unmarshal(data, &config) != nil:
			return name + " cannot be read, and may have protectKernelDefaults"
		case config.Protect == nil:
		case *config.Protect:
			return name + " has protectKernelDefaults"
		default:
			return ""
		}
	}
	return ""
}

// dropIns returns the *.conf files of a folder and its subfolders, in the order in which the kubelet merges them.
func dropIns(root host.Root, dir string) (names []string) {
	for _, name := range root.List(dir) {
		if path.Ext(name) == ".conf" {
			names = append(names, name)
		} else {
			names = append(names, dropIns(root, name)...)
		}
	}
	return names
}
