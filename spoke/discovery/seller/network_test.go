package seller

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/hubward/hubward/spoke/slim"
)

func TestTheClustersOwnAddressesAreTakenOutOfTheInternet(t *testing.T) {
	g := NewWithT(t)
	node, pod := machine("a"), &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
	node.Spec.PodCIDRs = []string{"10.244.0.0/24", "2001:db8:1::/56"}
	for _, address := range []string{"a", "10.0.0.1", "198.51.100.7", "2001:db8:2::7"} {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Address: address})
	}
	pod.Status.PodIPs = []corev1.PodIP{{IP: "2001:db8:1:5::9"}, {IP: "2001:db8:3::9"}, {IP: "203.0.113.9"}, {IP: "100.64.0.9"}}
	slimNode, _ := slim.Transform(node)
	slimPod, _ := slim.Transform(pod)
	rules := []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{
		{IPBlock: &networkingv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"100.64.0.0/10"}}},
		{IPBlock: &networkingv1.IPBlock{CIDR: "2000::/3"}},
		{IPBlock: &networkingv1.IPBlock{CIDR: "2001:db8::/32"}},
	}}}
	g.Expect(closeRanges(rules, ownRanges([]*corev1.Node{slimNode.(*corev1.Node)}, []*corev1.Pod{slimPod.(*corev1.Pod)}))[0].To).To(HaveExactElements(
		HaveField("IPBlock.Except", []string{"100.64.0.0/10", "198.51.100.7/32", "203.0.113.0/24"}),
		HaveField("IPBlock.Except", []string{"2001:db8:1::/56", "2001:db8:2::/64", "2001:db8:3::/64"}),
		HaveField("IPBlock.Except", BeEmpty()),
	))
	g.Expect(rules[0].To[1].IPBlock.Except).To(BeEmpty(), "the settings are shared")
}
