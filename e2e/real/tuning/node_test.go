//go:build real && linux

package tuning_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/real/sandbox"
)

const (
	disk      = "sys/devices/pci0/virtio1/block/vda/"
	readahead = disk + "queue/read_ahead_kb"
	elevator  = disk + "queue/scheduler"
	governor  = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"
	minPerf   = "sys/devices/system/cpu/intel_pstate/min_perf_pct"
	hashsize  = "sys/module/nf_conntrack/parameters/hashsize"
	bootID    = "proc/sys/kernel/random/boot_id"
	grub      = "boot/grub/grub.cfg"
)

// bootValues are a simulated node's files after a boot.
var bootValues = map[string]string{
	bootID:                                       "first",
	"proc/sys/fs/aio-max-nr":                     "65536",
	"proc/sys/fs/inotify/max_user_instances":     "128",
	"proc/sys/fs/inotify/max_user_watches":       "8192",
	"proc/sys/kernel/pid_max":                    "32768",
	"proc/sys/kernel/shmmax":                     "18446744073692774399",
	"proc/sys/kernel/shmmni":                     "4096",
	"proc/sys/kernel/domainname":                 "(none)",
	"proc/sys/kernel/sched_migration_cost_ns":    "500000",
	"proc/sys/net/core/somaxconn":                "4096",
	"proc/sys/net/ipv4/ip_forward":               "0",
	"proc/sys/net/ipv4/ip_local_port_range":      "32768\t60999",
	"proc/sys/net/ipv4/tcp_fastopen":             "1",
	"proc/sys/vm/dirty_background_ratio":         "5",
	"proc/sys/vm/dirty_ratio":                    "20",
	"proc/sys/vm/max_map_count":                  "65530",
	"proc/sys/vm/swappiness":                     "60",
	"sys/kernel/mm/ksm/run":                      "0",
	"sys/kernel/mm/transparent_hugepage/defrag":  "always defer [madvise] never",
	"sys/kernel/mm/transparent_hugepage/enabled": "[always] madvise never",

	"sys/devices/system/cpu/online":                                   "0-1",
	"sys/devices/system/cpu/present":                                  "0-1",
	"sys/devices/system/cpu/cpu0/uevent":                              "",
	"sys/devices/system/cpu/cpu0/cpufreq/scaling_available_governors": "performance powersave",
	"sys/devices/system/machinecheck/machinecheck0/ignore_ce":         "0",
	"sys/devices/system/machinecheck/machinecheck1/ignore_ce":         "0",

	"sys/devices/pci0/virtio1/uevent":  "",
	"sys/devices/pci0/net/eth0/uevent": "INTERFACE=eth0",
	disk + "uevent":                    "DEVNAME=vda\nDEVTYPE=disk",
	disk + "removable":                 "0",
	readahead:                          "128",
	elevator:                           "[none] mq-deadline kyber",
	governor:                           "powersave",
	minPerf:                            "20",
	hashsize:                           "16384",
}

var diskFiles = map[string]string{
	grub:               "### END /etc/grub.d/00_header ###\nmenuentry Linux {\n\tlinux /vmlinuz ro\n}",
	"etc/default/grub": `GRUB_CMDLINE_LINUX_DEFAULT="quiet"`,
	"etc/modprobe.d/x": "",
	"proc/cmdline":     "BOOT_IMAGE=/vmlinuz ro",
}

var links = map[string]string{
	"sys/class/net/eth0":                    "../../devices/pci0/net/eth0",
	"sys/devices/pci0/net/eth0/subsystem":   "../../../../class/net",
	"sys/class/block/vda":                   "../../devices/pci0/virtio1/block/vda",
	"sys/block/vda":                         "../devices/pci0/virtio1/block/vda",
	disk + "subsystem":                      "../../../../../class/block",
	"sys/bus/virtio/devices/virtio1":        "../../../devices/pci0/virtio1",
	"sys/devices/pci0/virtio1/subsystem":    "../../../bus/virtio",
	"sys/bus/cpu/devices/cpu0":              "../../../devices/system/cpu/cpu0",
	"sys/devices/system/cpu/cpu0/subsystem": "../../../../bus/cpu",
}

// node is a simulated node's root, in the sandbox's memory.
type node string

// newFolder returns a node that is a plain folder, as the lab has them.
func newFolder() node {
	dir, err := os.MkdirTemp("/run", "node-")
	Expect(err).NotTo(HaveOccurred())
	n := node(dir)
	n.set(bootValues)
	n.set(diskFiles)
	for _, counter := range []string{"rx_bytes", "rx_packets", "tx_bytes", "tx_packets"} {
		n.set(map[string]string{"sys/devices/pci0/net/eth0/statistics/" + counter: "0"})
	}
	for name, target := range links {
		Expect(os.MkdirAll(filepath.Dir(n.path(name)), 0o755)).To(Succeed())
		Expect(os.Symlink(target, n.path(name))).To(Succeed())
	}
	Expect(os.Mkdir(n.path("dev"), 0o755)).To(Succeed())
	makeDevices(n.path("dev"))
	return n
}

// newNode returns a node with the sandbox's procfs, and so its processes, but
// with simulated files in place of proc/sys and proc/cmdline.
func newNode() node {
	n, simulated := newFolder(), newFolder()
	Expect(sandbox.Bind("/proc", n.path("proc"))).To(Succeed())
	for _, name := range []string{"proc/sys", "proc/cmdline"} {
		Expect(sandbox.Bind(simulated.path(name), n.path(name))).To(Succeed())
	}
	return n
}

func (n node) path(name string) string { return filepath.Join(string(n), name) }

func (n node) set(values map[string]string) {
	GinkgoHelper()
	for name, value := range values {
		Expect(os.MkdirAll(filepath.Dir(n.path(name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(n.path(name), []byte(value+"\n"), 0o644)).To(Succeed())
	}
}

var chosen = regexp.MustCompile(`\[(.*)\]`)

// get returns a value as a kernel would see it: of a list, the chosen item.
func (n node) get(name string) string {
	GinkgoHelper()
	data, err := os.ReadFile(n.path(name))
	Expect(err).NotTo(HaveOccurred())
	if item := chosen.FindSubmatch(data); item != nil {
		return string(item[1])
	}
	return strings.Join(strings.Fields(string(data)), " ")
}

func (n node) values() map[string]string {
	values := map[string]string{}
	for name := range bootValues {
		values[name] = n.get(name)
	}
	return values
}

// written returns those of the files under the folders that action writes,
// whether or not their content changes.
func (n node) written(action func(), dirs ...string) []string {
	long := time.Unix(1, 0)
	walk := func(visit func(name string, info fs.FileInfo)) {
		for _, dir := range append(dirs, "proc/sys", "sys", "boot", "etc") {
			Expect(filepath.Walk(n.path(dir), func(name string, info fs.FileInfo, err error) error {
				if err == nil && info.Mode().IsRegular() {
					visit(name, info)
				}
				return err
			})).To(Succeed())
		}
	}
	walk(func(name string, _ fs.FileInfo) { Expect(os.Chtimes(name, long, long)).To(Succeed()) })
	action()
	var names []string
	walk(func(name string, info fs.FileInfo) {
		if !info.ModTime().Equal(long) {
			names = append(names, strings.TrimPrefix(name, string(n)+"/"))
		}
	})
	return names
}
