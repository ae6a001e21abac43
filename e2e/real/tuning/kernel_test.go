//go:build real && linux

package tuning_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/real/sandbox"
)

var _ = Describe("The real kernel's sysctls, in a network namespace", func() {
	const ipv4 = "proc/sys/net/ipv4/"
	var (
		n node
		a *agent
	)
	sysctls := func(values map[string]spokev1.SysctlValue) spokev1.NodeEntry {
		return spokev1.NodeEntry{Sysctls: values}
	}
	BeforeEach(func() {
		n = newFolder()
		Expect(sandbox.Bind("/proc/sys/net", n.path("proc/sys/net"))).To(Succeed())
		a = startAgent(n)
	})

	It("are set, set back after a change by hand, and restored after a restart", func() {
		ports := n.get(ipv4 + "ip_local_port_range")
		Expect(a.apply(sysctls(map[string]spokev1.SysctlValue{
			"net.ipv4.ip_local_port_range":     "20000   30000",
			"net/ipv4/ip_local_reserved_ports": "8080",
		}))).To(And(beReady(), HaveField("Message", "")))
		Expect(n.get(ipv4 + "ip_local_port_range")).To(Equal("20000 30000"))

		Expect(os.WriteFile(n.path(ipv4+"ip_local_port_range"), []byte("21000 22000"), 0)).To(Succeed())
		a.sync()
		Expect(a.repairs).To(ConsistOf(`net.ipv4.ip_local_port_range was changed to "21000 22000", and is set back to "20000 30000"`))

		a.restart()
		a.withdraw()
		Expect(n.get(ipv4 + "ip_local_port_range")).To(Equal(ports))
		Expect(n.get(ipv4 + "ip_local_reserved_ports")).To(BeEmpty())
	})

	It("come to rest when the kernel respells a value, or two keys turn out to be one", func() {
		entry := sysctls(map[string]spokev1.SysctlValue{
			"net.ipv4.ip_local_reserved_ports": "82,81,80",
			"net.ipv4.ip_default_ttl":          "0x20",
		})
		Expect(a.apply(entry)).To(beResult(spokev1.StateReady, "Applied", `the kernel took "82,81,80" for net.ipv4.ip_local_reserved_ports, and holds "80-82"`))

		const reachable = "net.ipv4.neigh.lo.base_reachable_time"
		entry.Sysctls[reachable], entry.Sysctls[reachable+"_ms"] = "5", "20000"
		result := a.apply(entry)
		Expect(result).To(beResult(spokev1.StateFailed, "Conflict", reachable+` does not hold "5", since it is one value with `+reachable+"_ms"))

		// With the folder read-only, any further write would fail the entry.
		readOnly := func(flag uintptr) {
			Expect(unix.Mount("", n.path("proc/sys/net"), "", unix.MS_BIND|unix.MS_REMOUNT|flag, "")).To(Succeed())
		}
		readOnly(unix.MS_RDONLY)
		Expect(a.apply(entry)).To(Equal(result))
		a.restart()
		Expect(a.apply(entry)).To(Equal(result))
		readOnly(0)

		a.withdraw()
		Expect(n.get(ipv4 + "neigh/lo/base_reachable_time_ms")).To(Equal("30000"))
	})

	It("keep forwarding under either of its names, also after a withdrawal", func() {
		n.set(map[string]string{ipv4 + "ip_forward": "0"})
		Expect(a.apply(profile("[sysctl]\nnet.ipv4.ip_forward=1\nnet.ipv4.conf.all.forwarding=0"))).To(beResult(spokev1.StateFailed, "Conflict", "net.ipv4.conf.all.forwarding"))
		Expect(a.apply(sysctls(map[string]spokev1.SysctlValue{"net.ipv4.conf.*.forwarding": "1"}))).To(beReady())
		a.withdraw()
		Expect([]string{n.get(ipv4 + "ip_forward"), n.get(ipv4 + "conf/lo/forwarding")}).To(HaveEach("1"))
	})

	It("keep their value when the kernel refuses a new one", func() {
		Expect(a.apply(sysctls(map[string]spokev1.SysctlValue{"net.ipv4.ip_default_ttl": "32"}))).To(beReady())
		Expect(a.apply(sysctls(map[string]spokev1.SysctlValue{"net.ipv4.ip_default_ttl": "999"}))).
			To(beResult(spokev1.StateFailed, "ValueRejected", `"999" for net.ipv4.ip_default_ttl: invalid argument`))
		Expect(n.get(ipv4 + "ip_default_ttl")).To(Equal("32"))
		a.withdraw()
		Expect(n.get(ipv4 + "ip_default_ttl")).To(Equal("64"))
	})

	It("are refused if they cannot be read", func() {
		Expect(a.apply(sysctls(map[string]spokev1.SysctlValue{"net.ipv4.route.flush": "1"}))).
			To(beResult(spokev1.StateFailed, "KeyUnreadable", "net.ipv4.route.flush"))
	})
})
