package inventory

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	profilev1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

const (
	managerName = "hubward"

	// joinedCondition is in KEP-4322, but has no constant in its module.
	joinedCondition = "Joined"
)

// tracking matches the labels by which deployment tools claim, and prune, objects.
var tracking = regexp.MustCompile(`^(app\.kubernetes\.io|applyset\.kubernetes\.io|argocd\.argoproj\.io|[a-z.]+\.fluxcd\.io|helm\.sh|kapp\.k14s\.io|objectset\.rio\.cattle\.io)/`)

// describe sets a profile's labels, owner and spec. It keeps a display name that somebody has changed.
func describe(profile *profilev1.ClusterProfile, spoke *hubv1.Spoke) {
	profile.Labels = map[string]string{}
	for key, value := range spoke.Labels {
		if !tracking.MatchString(key) {
			profile.Labels[key] = value
		}
	}
	profile.Labels[profilev1.LabelClusterManagerKey] = managerName
	profile.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: hubv1.GroupVersion.String(), Kind: "Spoke", Name: spoke.Name, UID: spoke.UID, Controller: new(true),
	}}
	profile.Spec.ClusterManager.Name = managerName
	profile.Spec.DisplayName = cmp.Or(profile.Spec.DisplayName, spoke.Name)
}

// report sets Hubward's part of a profile's status. The hub has no access to a cluster, so it leaves
// the access providers to others.
func report(profile *profilev1.ClusterProfile, spoke *hubv1.Spoke) {
	status := &profile.Status
	status.Version.Kubernetes = spoke.Status.KubernetesVersion
	for _, property := range propertiesOf(spoke) {
		i := slices.IndexFunc(status.Properties, func(p profilev1.Property) bool { return p.Name == property.Name })
		switch property.LastObservedTime = metav1.Now(); {
		case property.Value == "" && i >= 0:
			status.Properties = slices.Delete(status.Properties, i, i+1)
		case property.Value == "":
		case i < 0:
			status.Properties = append(status.Properties, property)
		case status.Properties[i].Value != property.Value:
			status.Properties[i] = property
		}
	}
	for _, c := range []metav1.Condition{joined(spoke), healthy(spoke)} {
		c.ObservedGeneration = profile.Generation
		meta.SetStatusCondition(&status.Conditions, c)
	}
}

// propertiesOf returns Hubward's properties. One that the cluster has not reported has no value.
func propertiesOf(spoke *hubv1.Spoke) []profilev1.Property {
	var nodes, architectures, cpu, memory string
	if c := spoke.Status.Capacity; c != nil {
		nodes, architectures = strconv.Itoa(int(c.Nodes)), strings.Join(c.Architectures, ",")
		cpu, memory = c.Free.Cpu().String(), c.Free.Memory().String()
	}
	return []profilev1.Property{
		{Name: "version.hubward.dev", Value: spoke.Status.Version},
		{Name: "nodes.hubward.dev", Value: nodes},
		{Name: "architectures.hubward.dev", Value: architectures},
		{Name: "free-cpu.hubward.dev", Value: cpu},
		{Name: "free-memory.hubward.dev", Value: memory},
	}
}

func joined(spoke *hubv1.Spoke) metav1.Condition {
	c := metav1.Condition{Type: joinedCondition, Status: metav1.ConditionFalse}
	switch {
	case spoke.Spec.Revoked:
		c.Reason, c.Message = reasons.Revoked, "the Spoke is revoked"
	case spoke.Annotations[hubv1.KeyAnnotation] == "":
		c.Reason, c.Message = reasons.NotEnrolled, "no cluster has claimed the Spoke"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, reasons.Enrolled, "the cluster has enrolled"
	}
	return c
}

// healthy is never false, because a disconnected cluster may be healthy. A connected one has a working
// API server, because a spoke closes its stream when it loses that.
func healthy(spoke *hubv1.Spoke) metav1.Condition {
	c := metav1.Condition{Type: profilev1.ClusterConditionControlPlaneHealthy, Status: metav1.ConditionUnknown, Reason: reasons.NoStream, Message: "the cluster is not connected"}
	if connected := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); connected != nil {
		c.Reason = connected.Reason
		if connected.Status == metav1.ConditionTrue {
			c.Status, c.Message = metav1.ConditionTrue, "the cluster is connected"
		}
	}
	return c
}
