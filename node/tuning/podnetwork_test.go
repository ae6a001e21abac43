package tuning

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWithdrawalCutsNoPodOff(t *testing.T) {
	// The routes are cut down to their first and last columns.
	const uplinkOnly = "20010db8000000000000000000000000 eth0\nfe800000000000000000000000000000 cni0\nff000000000000000000000000000000 cni0\n00000000000000000000000000000001 lo\n"
	var (
		ipv4   = map[string]string{"proc/net/ipv6_route": uplinkOnly}
		ipv6   = map[string]string{"proc/net/ipv6_route": uplinkOnly + "fd000000000000000000000000000000 cni0"}
		cilium = map[string]string{filterOf("cilium_host"): "0"}
		amazon = map[string]string{filterOf("eni1a2b"): "0"}
	)
	for _, c := range []struct {
		key, original, tuned, left string
		files                      map[string]string
	}{
		{"net.ipv4.ip_forward", "0", "1", "1", nil},
		{"net.ipv4.ip_forward", "1", "0", "1", nil},
		{"net.ipv4.conf.all.forwarding", "0", "1", "1", nil},
		{"net.ipv4.conf.eth0.forwarding", "0", "1", "1", nil},
		{"net.bridge.bridge-nf-call-ip6tables", "0", "1", "1", nil},
		{"net.ipv6.conf.all.forwarding", "0", "1", "1", ipv6},
		{"net.ipv6.conf.all.forwarding", "0", "1", "0", ipv4},
		{"net.ipv6.conf.eth0.accept_ra", "1", "2", "2", ipv6},
		{"net.ipv6.conf.all.disable_ipv6", "1", "0", "0", ipv6},
		{"net.ipv6.conf.all.disable_ipv6", "1", "0", "1", ipv4},
		{"net.ipv4.conf.all.rp_filter", "1", "0", "1", nil},
		{"net.ipv4.conf.all.rp_filter", "2", "0", "0", cilium},
		{"net.ipv4.conf.eth0.rp_filter", "1", "0", "1", cilium},
		{"net.ipv4.conf.eth0.rp_filter", "1", "2", "2", amazon},
		{"net.ipv4.conf.eth0.rp_filter", "2", "0", "2", amazon},
	} {
		t.Run(c.key, func(t *testing.T) {
			n, file := newNode(t), "proc/sys/"+strings.ReplaceAll(c.key, ".", "/")
			n.set(file, c.original)
			for name, data := range c.files {
				n.set(name, data)
			}
			n.Expect(n.result(sysctls("a", c.key+"="+c.tuned))).To(beReady(""))
			n.Expect(n.sync().Results).To(BeEmpty())
			n.Expect(n.get(file)).To(Equal(c.left))
			n.Expect(n.path(recordFile)).NotTo(BeAnExistingFile())
		})
	}
}
