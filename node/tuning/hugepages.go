package tuning

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/tuning/kernel"
)

// pageCount matches the files that set how many huge pages of a size there are, on the node or on one NUMA node.
var pageCount = regexp.MustCompile(`/hugepages-(\d+)kB/nr_hugepages(_mempolicy)?$`)

// checkHugePages holds entries back while the Node's capacity differs from the huge pages that they have set,
// or still has those that they have given back. A kubelet counts huge pages only when it starts.
func (rec *record) checkHugePages(wants []kernel.Want, offered corev1.ResourceList, files kernel.Files, r *report) {
	owners := map[int64][]string{}
	for _, w := range wants {
		if match := pageCount.FindStringSubmatch(files.Identity(w.File)); match != nil {
			sizeKiB, _ := strconv.ParseInt(match[1], 10, 64)
			owners[sizeKiB] = append(owners[sizeKiB], w.Owners...)
		}
	}
	known := map[int64][]string{}
	maps.Copy(known, rec.HugePages)
	maps.Copy(known, owners)
	rec.HugePages = known

	for _, sizeKiB := range slices.Sorted(maps.Keys(known)) {
		name := corev1.ResourceHugePagesPrefix + inBytes(sizeKiB).String()
		has, offers := inBytes(sizeKiB*countPages(files, sizeKiB)), offered[corev1.ResourceName(name)]
		message := fmt.Sprintf("the kernel has %s of %s, and the Node offers %s, since the kubelet counts huge pages only when it starts: restart the kubelet", has, name, &offers)
		switch wanted := owners[sizeKiB] != nil; {
		case offers.Cmp(*has) > 0:
			r.wait(known[sizeKiB], reasons.KubeletRestartRequired, message)
		case wanted && offers.Cmp(*has) < 0:
			r.wait(known[sizeKiB], reasons.KubeletRestartRequired, message+", or reserve the pages in [bootloader], which also spares you that after each reboot")
		case !wanted:
			delete(known, sizeKiB)
		}
	}
}

func inBytes(kiB int64) *resource.Quantity { return resource.NewQuantity(kiB<<10, resource.BinarySI) }

// countPages returns 0 for a size that the kernel lacks.
func countPages(files kernel.Files, sizeKiB int64) int64 {
	file := kernel.HugePagesDir(sizeKiB) + "nr_hugepages"
	// Unlike the file in sysfs, the sysctl leaves out surplus pages, which come and go.
	if sysctl := tuned.SysctlDir + "vm/nr_hugepages"; files.Identity(sysctl) == file {
		file = sysctl
	}
	value, _ := files.Read(file)
	count, _ := strconv.ParseInt(value, 10, 64)
	return count
}
