package tuning

import (
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
)

// podNetworkNeeds are the sysctls that pod networks set when they start. If a Tuning has set one first,
// as it has after a reboot, the recorded original is the kernel's default, and nothing shows that the pod
// network has come to rely on the Tuning's value.
var podNetworkNeeds = []struct {
	patterns []string

	// working are the values with which pods stay reachable.
	working []string

	// applies is nil if every node has the need.
	applies func(host.Root) bool
}{
	{[]string{"ipv4/ip_forward", "ipv4/conf/*/forwarding", "bridge/bridge-nf-call-ip*tables"}, []string{"1"}, nil},
	{[]string{"ipv4/conf/cali*/proxy_arp"}, []string{"1"}, nil},

	// IPv6 forwarding can cost a node its default route, so it is undone wherever it may be.
	{[]string{"ipv6/conf/*/forwarding"}, []string{"1"}, routesIPv6},
	{[]string{"ipv6/conf/*/disable_ipv6"}, []string{"0"}, routesIPv6},
	// With less, a node that forwards ignores the advertisements that give it that route.
	{[]string{"ipv6/conf/*/accept_ra"}, []string{"2"}, routesIPv6},

	// Cilium, and the Amazon VPC CNI.
	{[]string{"ipv4/conf/all/rp_filter", "ipv4/conf/cilium_*/rp_filter", "ipv4/conf/lxc*/rp_filter"}, []string{"0"}, hasInterface("cilium_host")},
	{[]string{"ipv4/conf/*/rp_filter"}, []string{"0", "2"}, hasInterface("eni*")},
}

// cutsPodsOff reports whether a change of a file's value would break the node's pod network.
func cutsPodsOff(root host.Root, file, from, to string) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(tuned.SysctlDir+"net/"+pattern, file)
		return matched
	}
	for _, need := range podNetworkNeeds {
		if slices.ContainsFunc(need.patterns, matches) && slices.Contains(need.working, from) && !slices.Contains(need.working, to) &&
			(need.applies == nil || need.applies(root)) {
			return true
		}
	}
	return false
}

func hasInterface(pattern string) func(host.Root) bool {
	return func(root host.Root) bool { return len(root.Glob(tuned.SysctlDir+"net/ipv4/conf/"+pattern)) > 0 }
}

// routesIPv6 reports whether the node has two interfaces between which it could forward IPv6.
func routesIPv6(root host.Root) bool {
	table, _ := root.ReadFile("/proc/net/ipv6_route")
	interfaces := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		// A line begins with the destination in hexadecimal, and ends with the interface. Every interface
		// has link-local and multicast routes.
		fields := strings.Fields(line)
		if len(fields) > 0 && !strings.HasPrefix(line, "fe80") && !strings.HasPrefix(line, "ff") {
			interfaces[fields[len(fields)-1]] = true
		}
	}
	delete(interfaces, "lo")
	return len(interfaces) > 1
}
