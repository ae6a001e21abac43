//go:build vm && linux

package vm_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

const failed, progressing = spokev1.StateFailed, spokev1.StateProgressing

// addInterface gives the guest a pair of interfaces, NAME0 and NAME1, until the spec ends.
func addInterface(ctx context.Context, name string) {
	GinkgoHelper()
	guest.run(ctx, fmt.Sprintf("ip link add %[1]s0 up type veth peer %[1]s1; ip link set %[1]s1 up", name))
	DeferCleanup(guest.run, "ip link delete "+name+"0")
}

func offeredPages(ctx context.Context) string {
	return new(Get(ctx, cluster, node).Status.Capacity["hugepages-2Mi"]).String()
}

var _ = Describe("On a real kernel, a Tuning", Ordered, ContinueOnFailure, func() {
	It("conflicts with one that sets another name of the same value", func(ctx SpecContext) {
		guest.run(ctx, "sysctl net.ipv4.ip_forward=1")
		apply(ctx, "a-routing", `{sysctls: {net.ipv4.ip_forward: "1"}}`)
		apply(ctx, "b-no-routing", `{sysctls: {net.ipv4.conf.all.forwarding: "0"}}`)
		Eventually(ctx, tuning("b-no-routing")).Should(haveProblem(failed, "Conflict", "net.ipv4.conf.all.forwarding loses to Tuning a-routing"))
		Eventually(ctx, tuning("a-routing")).Should(beReady())
		Expect(guest.sysctls("net.ipv4.ip_forward")(ctx)).To(Equal("1"))
		withdraw(ctx, "b-no-routing")
		withdraw(ctx, "a-routing")
	})

	DescribeTable("knows what is one value, and puts it back whichever name goes last",
		func(ctx SpecContext, key, file, value string) {
			read := func(ctx context.Context) string { return guest.run(ctx, "cat "+file) }
			original := read(ctx)
			apply(ctx, "first", fmt.Sprintf("{sysctls: {%s: %q}}", key, value))
			Eventually(ctx, read).Should(Equal(value))
			apply(ctx, "second", profile("[sysfs]\n"+file+"="+value))
			Eventually(ctx, tuning("second")).Should(beReady())
			withdraw(ctx, "first")
			Expect(read(ctx)).To(Equal(value))
			withdraw(ctx, "second")
			Expect(read(ctx)).To(Equal(original))
		},
		Entry(nil, "net.netfilter.nf_conntrack_buckets", "/sys/module/nf_conntrack/parameters/hashsize", "8192"),
		Entry(nil, "vm.nr_overcommit_hugepages", "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_overcommit_hugepages", "2"),
	)

	It("fails if two keys turn out to be one value, although no table says so", func(ctx SpecContext) {
		const seconds, milliseconds = "net.ipv4.route.gc_min_interval", "net.ipv4.route.gc_min_interval_ms"
		apply(ctx, "units", `{retries: 0, sysctls: {`+seconds+`: "5", `+milliseconds+`: "2000"}}`)
		Eventually(ctx, tuning("units")).Should(haveProblem(failed, "Conflict", seconds+` does not hold "5", since it is one value with `+milliseconds))
		withdraw(ctx, "units")
		Expect(guest.sysctls(milliseconds)(ctx)).To(Equal("500"))
	})

	It("sets a pattern on every interface, new ones too, and gives each its own value back", func(ctx SpecContext) {
		guest.run(ctx, "sysctl net.ipv4.conf.eth0.rp_filter=1")
		filters := guest.sysctls("net.ipv4.conf.all.rp_filter", "net.ipv4.conf.eth0.rp_filter", "net.ipv4.conf.default.rp_filter")
		apply(ctx, "pattern", `{sysctls: {"net.ipv4.conf.*.rp_filter": "2", net.ipv4.conf.default.rp_filter: "0"}}`)
		Eventually(ctx, tuning("pattern")).Should(beReady())
		Expect(filters(ctx)).To(Equal("2 2 0"))
		addInterface(ctx, "late")
		Eventually(ctx, guest.sysctls("net.ipv4.conf.late0.rp_filter")).Should(Equal("2"))
		withdraw(ctx, "pattern")
		Expect(filters(ctx)).To(Equal("0 1 0"))
	})

	It("sets the dirty limits of [vm], in bytes and as a percentage", func(ctx SpecContext) {
		limits := guest.sysctls("vm.dirty_ratio", "vm.dirty_bytes", "vm.dirty_background_ratio", "vm.dirty_background_bytes")
		apply(ctx, "dirty", profile("[vm]\ndirty_bytes = 30%\ndirty_background_bytes = 33554432"))
		Eventually(ctx, tuning("dirty")).Should(beReady())
		Expect(limits(ctx)).To(Equal("30 0 0 33554432"))
		withdraw(ctx, "dirty")
		Expect(limits(ctx)).To(Equal("20 0 10 0"))
	})

	It("leaves forwarding on when it is withdrawn, and IPv6's only where that has somewhere to go", func(ctx SpecContext) {
		const spec = `{sysctls: {net.ipv4.ip_forward: "1", net.ipv6.conf.all.forwarding: "1"}}`
		forwarding := guest.sysctls("net.ipv4.ip_forward", "net.ipv6.conf.all.forwarding")
		addInterface(ctx, "pod")
		guest.run(ctx, "sysctl net.ipv4.ip_forward=0; ip address add 198.51.100.1/24 dev pod0; ip address add 2001:db8::1/64 dev eth0")
		const routeFromPod = "ip route get " + hostAddress + " from 198.51.100.2 iif pod0"
		Expect(guest.try(ctx, routeFromPod)).Error().To(HaveOccurred())

		for _, left := range []string{"1 0", "1 1"} {
			apply(ctx, "forwarding", spec)
			Eventually(ctx, tuning("forwarding")).Should(beReady())
			withdraw(ctx, "forwarding")
			Expect(forwarding(ctx)).To(Equal(left))
			Expect(guest.try(ctx, routeFromPod)).To(ContainSubstring("dev eth0"))
			guest.run(ctx, "ip address replace 2001:db8:1::1/64 dev pod0")
		}
	})

	It("is refused the values with which the kubelet would not start", func(ctx SpecContext) {
		required := map[string]string{
			"vm.overcommit_memory": "1", "vm.panic_on_oom": "0", "kernel.panic": "10", "kernel.panic_on_oops": "1",
			"kernel.keys.root_maxkeys": "1000000", "kernel.keys.root_maxbytes": "25000000",
		}
		other := map[string]string{"0": "1", "1": "0", "10": "30", "1000000": "2000000", "25000000": "50000000"}
		var wrong, right string
		for key, value := range required {
			apply(ctx, "protected", fmt.Sprintf("{retries: 0, sysctls: {%s: %q}}", key, other[value]))
			Eventually(ctx, tuning("protected")).Should(haveProblem(failed, "KubeletProtected",
				key+" is not set to "+other[value]+", since the kubelet would not start again unless it is "+value))
			Expect(guest.sysctls(key)(ctx)).To(Equal(value))
			wrong, right = wrong+" "+key+"="+other[value], right+" "+key+"="+value
		}
		withdraw(ctx, "protected")

		By("showing that this kubelet does refuse all six")
		DeferCleanup(guest.run, "sysctl"+right)
		guest.run(ctx, "sysctl"+wrong+"; kill $(cat /run/kubelet.pid)")
		Eventually(ctx, guest.try).WithArguments("grep 'invalid kernel flag' /var/log/kubelet.log | head -1").Should(MatchRegexp(`(invalid kernel flag.*){6}`))
	})

	It("waits for the kubelet to count huge pages, and to forget them", func(ctx SpecContext) {
		// Once the Node has these, the kubelet has started for good.
		guest.run(ctx, "sysctl vm.nr_hugepages=1; kill $(cat /run/kubelet.pid) || true")
		Eventually(ctx, offeredPages).Should(Equal("2Mi"))

		apply(ctx, "pages", `{sysctls: {vm.nr_hugepages: "16"}}`)
		Eventually(ctx, tuning("pages")).Should(haveProblem(progressing, "KubeletRestartRequired", "the kernel has 32Mi of hugepages-2Mi, and the Node offers 2Mi"))
		guest.run(ctx, "kill $(cat /run/kubelet.pid)")
		Eventually(ctx, tuning("pages")).Should(beReady())

		remove(ctx, "pages")
		Eventually(ctx, entries).Should(ContainElement(say(progressing, "KubeletRestartRequired", "the kernel has 2Mi of hugepages-2Mi, and the Node offers 32Mi")))
		guest.run(ctx, "kill $(cat /run/kubelet.pid)")
		withdraw(ctx, "pages")
	})

	It("keeps its kernel arguments through a new grub.cfg and a reboot, and reports them until they are gone", func(ctx SpecContext) {
		const (
			rest      = "[main]\ninclude=throughput-performance\n[disk]\nreadahead=2048\n"
			bootFiles = "cat /etc/default/grub /boot/grub/grub.cfg; ls /etc/grub.d /etc/default/grub.d"
			readahead = "cat /sys/block/nvme0n1/queue/read_ahead_kb"
		)
		// A kernel's package runs this.
		guest.run(ctx, "update-grub")
		before, originalReadahead := guest.run(ctx, bootFiles), guest.run(ctx, readahead)
		apply(ctx, "boot", profile(rest+"[bootloader]\ncmdline=hugepages=8"))
		Eventually(ctx, tuning("boot")).Should(haveProblem(progressing, "RebootRequired", "hugepages=8"))

		By("generating grub.cfg while no agent could mend it")
		guest.run(ctx, "agent=$(cat /run/agent.pid); kill -STOP $agent $(pgrep --parent $agent); update-grub")
		guest.reboot(ctx)
		Expect(guest.run(ctx, "cat /proc/cmdline")).To(ContainSubstring("quiet hugepages=8"))
		awaitKubelet(ctx)
		Expect(offeredPages(ctx)).To(Equal("16Mi"))
		Eventually(ctx, tuning("boot")).Should(beReady())
		Expect(guest.run(ctx, readahead)).To(Equal("2048"))
		Expect(guest.sysctls("fs.inotify.max_user_watches", "vm.dirty_ratio")(ctx)).To(Equal("524288 40"))

		By("withdrawing the argument, and then the rest")
		stillRunning := "still runs with what was withdrawn (hugepages=8)"
		apply(ctx, "boot", profile(rest))
		Eventually(ctx, tuning("boot")).Should(haveProblem(progressing, "RebootRequired", stillRunning))
		remove(ctx, "boot")
		Eventually(ctx, entries).Should(ContainElement(And(HaveField("Hash", ""), say(progressing, "RebootRequired", stillRunning))))
		Expect(guest.run(ctx, readahead)).To(Equal(originalReadahead))

		guest.reboot(ctx)
		Expect(guest.run(ctx, "cat /proc/cmdline")).NotTo(ContainSubstring("hugepages"))
		withdraw(ctx, "boot")
		Expect(guest.run(ctx, "update-grub 2>/dev/null; "+bootFiles)).To(Equal(before))
	})
})
