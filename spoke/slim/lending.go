package slim

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// keepForLending adds to a slimmed Pod what a provider needs: its public addresses, and, while
// a buyer's pod or a placeholder waits for a node, where it may go.
func keepForLending(slimmed, full *corev1.Pod) {
	for _, ip := range full.Status.PodIPs {
		if isPublic(ip.IP) && !full.Spec.HostNetwork && !HasEnded(full) {
			slimmed.Status.PodIPs = append(slimmed.Status.PodIPs, ip)
		}
	}
	if full.Spec.NodeName != "" || (!strings.HasPrefix(full.Namespace, names.BoughtNamespace("")) && full.Labels[spokev1.PlaceholderLabel] == "") {
		return
	}
	slimmed.Spec.NodeSelector, slimmed.Status.NominatedNodeName = full.Spec.NodeSelector, full.Status.NominatedNodeName
	slimmed.Status.Conditions = full.Status.Conditions
	if full.Spec.Affinity != nil {
		slimmed.Spec.Affinity = &corev1.Affinity{NodeAffinity: full.Spec.Affinity.NodeAffinity}
	}
}

// publicAddresses returns nil for the usual node, which has none.
func publicAddresses(all []corev1.NodeAddress) (public []corev1.NodeAddress) {
	for _, address := range all {
		if isPublic(address.Address) {
			public = append(public, address)
		}
	}
	return public
}

func isPublic(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && !ip.IsPrivate()
}

// IsUnschedulable reports whether the scheduler has found no node for a Pod.
func IsUnschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}
