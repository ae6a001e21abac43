package seller

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
)

// openShiftDNS is needed because a policy sees the port of the pod, and not that of its Service.
var openShiftDNS = networkingv1.NetworkPolicyEgressRule{
	To:    []networkingv1.NetworkPolicyPeer{{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "openshift-dns"}}}},
	Ports: udpAndTCP(5353),
}

func udpAndTCP(number int32) []networkingv1.NetworkPolicyPort {
	port := intstr.FromInt32(number)
	return []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolUDP), Port: &port}, {Protocol: new(corev1.ProtocolTCP), Port: &port}}
}

// networkSpec lets the pods reach each other, DNS, and what else is allowed.
func networkSpec(allowed []networkingv1.NetworkPolicyEgressRule) networkingv1.NetworkPolicySpec {
	neighbours := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}
	egress := []networkingv1.NetworkPolicyEgressRule{{To: neighbours}, {Ports: udpAndTCP(53)}}
	for _, rule := range allowed {
		rule := *rule.DeepCopy()
		for i := range rule.Ports {
			// The API server's default, without which the two would never be equal.
			if rule.Ports[i].Protocol == nil {
				rule.Ports[i].Protocol = new(corev1.ProtocolTCP)
			}
		}
		egress = append(egress, rule)
	}
	return networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: neighbours}},
		Egress:      egress,
	}
}

// internetBits is the longest prefix that stands for the internet, as 2000::/3 does. A longer one
// is a range that the cluster's owner has opened on purpose.
const internetBits = 3

// closeRanges returns a copy of the rules, in which each block for the internet leaves out these ranges.
func closeRanges(rules []networkingv1.NetworkPolicyEgressRule, ranges []netip.Prefix) (closed []networkingv1.NetworkPolicyEgressRule) {
	for _, rule := range rules {
		rule := *rule.DeepCopy()
		for _, peer := range rule.To {
			if peer.IPBlock != nil {
				closeIn(peer.IPBlock, ranges)
			}
		}
		closed = append(closed, rule)
	}
	return closed
}

func closeIn(block *networkingv1.IPBlock, ranges []netip.Prefix) {
	open, err := netip.ParsePrefix(block.CIDR)
	if err != nil || open.Bits() > internetBits {
		return
	}
	var excepted []netip.Prefix
	for _, text := range block.Except {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			excepted = append(excepted, prefix)
		}
	}
	for _, own := range ranges {
		if covers(open, own) && own != open && !slices.ContainsFunc(excepted, func(e netip.Prefix) bool { return covers(e, own) }) {
			block.Except = append(block.Except, own.String())
		}
	}
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// ownRanges returns the public addresses of slimmed Nodes and Pods, as ranges that do not overlap.
// Many network plugins state no range, so a pod stands for its /24 or /64, which the next pod on
// its node is likely to share.
func ownRanges(nodes []*corev1.Node, pods []*corev1.Pod) (ranges []netip.Prefix) {
	found := sets.New[netip.Prefix]()
	add := func(address string, bits4 int) {
		if ip, err := netip.ParseAddr(address); err == nil && ip.Is4() {
			found.Insert(netip.PrefixFrom(ip, bits4).Masked())
		} else if err == nil {
			found.Insert(netip.PrefixFrom(ip, 64).Masked())
		}
	}
	for _, n := range nodes {
		for _, address := range n.Status.Addresses {
			add(address.Address, 32)
		}
		for _, cidr := range n.Spec.PodCIDRs {
			if prefix, err := netip.ParsePrefix(cidr); err == nil && !prefix.Addr().IsPrivate() {
				found.Insert(prefix.Masked())
			}
		}
	}
	for _, pod := range pods {
		for _, ip := range pod.Status.PodIPs {
			add(ip.IP, 24)
		}
	}
	// In this order, a range comes right before those that it covers.
	for _, prefix := range slices.SortedFunc(maps.Keys(found), netip.Prefix.Compare) {
		if len(ranges) == 0 || !covers(ranges[len(ranges)-1], prefix) {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}
