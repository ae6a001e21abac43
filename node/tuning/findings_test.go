package tuning

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/tuning/kernel"
)

func TestASettingThatGivesWayIsNamed(t *testing.T) {
	n := newNode(t)
	n.set("proc/sys/vm/dirty_bytes", "0")
	n.set("proc/sys/vm/dirty_ratio", "20")
	results := n.sync(sysctls("a", "vm.swappiness=1", "vm.max_map_count=300000", "vm.dirty_bytes=9000", "vm.dirty_ratio=0"), withProfile(search+"vm.dirty_ratio=40")).Results
	n.Expect(n.get("proc/sys/vm/dirty_bytes")).To(Equal("9000"))
	n.Expect(results["a"]).To(beReady(""))
	n.Expect(results["profile"]).To(beReady("vm.swappiness is not set to 10, as Tuning a sets vm.swappiness to 1; " +
		"vm.dirty_ratio is not set to 40, as Tuning a sets vm.dirty_bytes to 9000"))
}

func TestAValueThatTheKernelTakesOnlyInPartIsAFailure(t *testing.T) {
	for _, c := range []struct {
		key, value, holds string
		want              types.GomegaMatcher
	}{
		{"vm.nr_hugepages", "1024", "300", beFailed(reasons.ValueRejected, "ask for fewer huge pages")},
		{"vm.max_map_count", "262 144", "262", beFailed(reasons.ValueRejected, "remove the rest")},
		{"vm.nr_hugepages", "0", "8", beReady(`the kernel took "0" for vm.nr_hugepages, and holds "8"`)},
		{"vm.rounded", "25", "24", beReady(`the kernel took "25" for vm.rounded, and holds "24"`)},
	} {
		setting, _ := tuned.Sysctl(c.key, c.value)
		r := newReport(nil)
		r.addApplied([]kernel.Want{{Setting: setting, Owners: []string{"a"}}}, kernel.Report{Values: map[string]string{setting.File: c.holds}}, nil)
		NewWithT(t).Expect(summarize(r.remarks["a"])).To(c.want)
	}
}

func TestANodeThatCannotTakeItsNewProfileNamesTheOneThatItKeeps(t *testing.T) {
	n := newNode(t)
	n.sync(withProfile(search))
	next := withProfile("")
	next.Name, next.Profile.Name = "next", "absent"
	n.Expect(n.result(next)).To(beFailed(reasons.ProfileNotFound, "until then the node keeps profile main"))
	n.Expect(n.get(swappiness)).To(Equal("10"))
}
