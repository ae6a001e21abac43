package kernel

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hubward/hubward/internal/tuned"
)

// usualPageKiB is the size of a huge page unless /proc/meminfo says otherwise.
const usualPageKiB = 2048

var defaultPageSize = regexp.MustCompile(`(?m)^Hugepagesize:\s*(\d+) kB`)

// HugePagesDir returns the folder in sysfs for the huge pages of one size.
func HugePagesDir(sizeKiB int64) string {
	return fmt.Sprintf("%skernel/mm/hugepages/hugepages-%dkB/", tuned.SysfsDir, sizeKiB)
}

// Identity implements Files. To what holds for every kernel, it adds the links in sysfs, and
// that the sysctls for huge pages stand for those of the node's default size.
func (n *Node) Identity(file string) string {
	if n.identities[file] == "" {
		n.identities[file] = n.identify(file)
	}
	return n.identities[file]
}

func (n *Node) identify(file string) string {
	if strings.HasPrefix(file, tuned.SysfsDir) {
		sysfs, sysfsErr := n.root.Path(tuned.SysfsDir)
		resolved, err := n.root.Path(file)
		if name, inside := strings.CutPrefix(resolved, sysfs+"/"); sysfsErr == nil && err == nil && inside {
			file = tuned.SysfsDir + name
		}
	}
	file = tuned.Identity(file)
	if name := strings.TrimPrefix(file, tuned.SysctlDir+"vm/"); name == "nr_hugepages" || name == "nr_overcommit_hugepages" {
		return HugePagesDir(n.defaultPageKiB()) + name
	}
	return file
}

func (n *Node) defaultPageKiB() int64 {
	meminfo, _ := n.root.ReadFile("/proc/meminfo")
	if match := defaultPageSize.FindSubmatch(meminfo); match != nil {
		if size, err := strconv.ParseInt(string(match[1]), 10, 64); err == nil {
			return size
		}
	}
	return usualPageKiB
}
