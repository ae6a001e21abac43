package tuning

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/api/reasons"
)

func filterOf(name string) string { return "proc/sys/net/ipv4/conf/" + name + "/rp_filter" }

// withInterfaces returns a node, and a function that reads rp_filter of eth0, eth0.7 and pod1.
func withInterfaces(t *testing.T) (*node, func() string) {
	n, names := newNode(t), []string{"eth0", "eth0.7", "pod1"}
	for _, name := range names {
		n.set(filterOf(name), "1")
	}
	return n, func() string {
		var values []string
		for _, name := range names {
			values = append(values, n.get(filterOf(name)))
		}
		return strings.Join(values, " ")
	}
}

func TestASysctlsPatternFollowsTheInterfaces(t *testing.T) {
	n, filters := withInterfaces(t)
	entry := sysctls("a", "net.ipv4.conf.*.rp_filter=0")
	n.Expect(n.result(entry)).To(beReady(""))
	n.Expect(filters()).To(Equal("0 0 0"))

	n.set(filterOf("late"), "2")
	n.Expect(n.result(entry)).To(beReady(""))
	n.Expect(n.get(filterOf("late"))).To(Equal("0"))
	n.Expect(os.Remove(n.path(filterOf("late")))).To(Succeed())
	n.Expect(n.result(entry)).To(beReady(""))

	n.Expect(n.sync().Results).To(BeEmpty())
	n.Expect(filters()).To(Equal("1 1 1"))
}

func TestAKeyIsAnExceptionToAPattern(t *testing.T) {
	n, filters := withInterfaces(t)
	n.Expect(n.result(sysctls("a", "net.ipv4.conf.eth0/7.rp_filter=3", "net.ipv4.conf.p[!x]d?.rp_filter=2", "net/ipv4/conf/*/rp_filter=0"))).To(beReady(""))
	n.Expect(filters()).To(Equal("0 3 2"))
	n.Expect(n.result(withProfile("[sysctl]\nnet.ipv4.conf.eth0.rp_filter=2\nnet.ipv4.conf.*.rp_filter=0"))).To(beReady(""))
	n.Expect(filters()).To(Equal("2 0 0"))

	n.Expect(n.sync(sysctls("a", "net.ipv4.conf.*.rp_filter=0"), sysctls("b", "net.ipv4.conf.pod1.rp_filter=2")).Results).To(And(
		HaveKeyWithValue("a", beReady("net.ipv4.conf.pod1.rp_filter is not set to 0, as Tuning b sets net.ipv4.conf.pod1.rp_filter to 2")),
		HaveKeyWithValue("b", beReady(""))))
	n.Expect(filters()).To(Equal("0 0 2"))
}

func TestPatternsOfTwoTuningsConflictWhereTheyOverlap(t *testing.T) {
	n, filters := withInterfaces(t)
	n.Expect(n.sync(sysctls("a", "net.ipv4.conf.pod*.rp_filter=0"), sysctls("b", "net.ipv4.conf.*.rp_filter=2")).Results).To(And(
		HaveKeyWithValue("a", beReady("")),
		HaveKeyWithValue("b", beFailed(reasons.Conflict, "net.ipv4.conf.pod1.rp_filter is not set to 2, as Tuning a sets net.ipv4.conf.pod*.rp_filter to 0"))))
	n.Expect(filters()).To(Equal("2 2 0"))
}

func TestAPatternMayAwaitItsInterfacesButNotBeMisspelt(t *testing.T) {
	n, _ := withInterfaces(t)
	n.Expect(n.result(sysctls("a", "net.ipv4.conf.cali*.rp_filter=0"))).To(beReady("no file matches net.ipv4.conf.cali*.rp_filter"))
	n.Expect(n.result(sysctls("a", "net.ipv4.conf.*.rp_filtr=0"))).To(beFailed(reasons.KeyNotFound, "net.ipv4.conf.*.rp_filtr"))
}

func TestAnOriginalPassesToAnotherNameOfItsValue(t *testing.T) {
	const file = "sys/devices/disk/ra"
	n := newNode(t)
	n.set(file, "128")
	n.Expect(os.Symlink("devices", n.path("sys/block"))).To(Succeed())
	for _, name := range []string{"/sys/devices/disk/ra", "/sys/block/disk/ra"} {
		n.Expect(n.sync(withProfile("[sysfs]\n" + name + "=64"))).To(HaveField("Repairs", BeEmpty()))
		n.Expect(n.get(file)).To(Equal("64"))
	}
	n.Expect(n.result(withProfile("[sysfs]\n/sys/devices/disk/ra=1\n/sys/block/disk/ra=2"))).To(beFailed(reasons.Conflict, "/sys/devices/disk/ra is not set to 1"))
	n.sync()
	n.Expect(n.get(file)).To(Equal("128"))
}
