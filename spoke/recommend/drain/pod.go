package drain

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// amounts are millicores of CPU, and whole units of anything else.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, q := range list {
		if a[name] = q.Value(); name == corev1.ResourceCPU {
			a[name] = q.MilliValue()
		}
	}
	return a
}

func (a amounts) add(b amounts, times int64) {
	for name, amount := range b {
		a[name] += times * amount
	}
}

// pod is what decides where a pod can run.
type pod struct {
	name        string
	requests    amounts
	tolerations []corev1.Toleration
	affinity    nodeaffinity.RequiredNodeAffinity
	volumes     []*nodeaffinity.LazyErrorNodeSelector

	// stuck says why the plan must not move it, if so.
	stuck string
}

// IsMovable reports whether a pod would have to move if its node were removed.
func IsMovable(p *corev1.Pod) bool {
	owner := metav1.GetControllerOf(p)
	return (owner == nil || owner.Kind != "DaemonSet") && p.Annotations[corev1.MirrorPodAnnotationKey] == ""
}

// Claims returns the namespace/name of each PersistentVolumeClaim that a pod uses.
func Claims(p *corev1.Pod) (claims []string) {
	for _, volume := range p.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			claims = append(claims, p.Namespace+"/"+claim.ClaimName)
		} else if volume.Ephemeral != nil {
			claims = append(claims, p.Namespace+"/"+p.Name+"-"+volume.Name)
		}
	}
	return claims
}

func (c *Cluster) newPod(full *corev1.Pod) *pod {
	p := &pod{
		name: full.Namespace + "/" + full.Name, requests: amountsOf(resource.PodRequests(full, resource.PodResourcesOptions{})),
		tolerations: full.Spec.Tolerations, affinity: nodeaffinity.GetRequiredNodeAffinity(full), stuck: whyStuck(full),
	}
	p.requests[corev1.ResourcePods] = 1
	for _, claim := range Claims(full) {
		if affinity := c.volumes[claim]; affinity != nil {
			p.volumes = append(p.volumes, affinity)
		}
	}
	return p
}

func whyStuck(p *corev1.Pod) string {
	affinity := p.Spec.Affinity
	switch {
	case metav1.GetControllerOf(p) == nil:
		return "has no controller to create it elsewhere"
	case p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false", p.Annotations["karpenter.sh/do-not-disrupt"] == "true":
		return "asks not to be evicted"
	case affinity != nil && affinity.PodAffinity != nil && len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0,
		affinity != nil && affinity.PodAntiAffinity != nil && len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0,
		slices.ContainsFunc(p.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }):
		return "must be with or apart from other pods, which is not checked"
	case len(p.Spec.ResourceClaims) > 0, slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	}):
		return "needs a host port or a claimed device, which is not checked"
	}
	return ""
}

func (p *pod) fits(n *node) bool {
	for name, amount := range p.requests {
		if amount > 0 && amount > n.free[name] {
			return false
		}
	}
	if _, untolerated := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), n.Spec.Taints, p.tolerations, nil, false); untolerated {
		return false
	}
	// A term that cannot be parsed matches no node.
	matches, _ := p.affinity.Match(n.Node)
	return matches && !slices.ContainsFunc(p.volumes, func(volume *nodeaffinity.LazyErrorNodeSelector) bool { return !n.reaches(volume) })
}
