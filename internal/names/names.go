// Package names says what things are called: the names and the version that
// Hubward's programs and charts agree on, the names that children derive from their
// parents, and the digests that identify content.
package names

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Objects that the charts make.
const (
	HubNamespace   = "hubward-system"
	HubConfigMap   = "hubward-hub"
	GatewayService = "hubward-gateway"
	GatewaySecret  = "hubward-gateway-tls"

	SpokeNamespace = "hubward-spoke"
	SpokeConfigMap = "hubward-spoke"
)

// The names of the two programs, and of their Deployments, Leases and events' source.
const (
	Hub   = "hubward-hub"
	Spoke = "hubward-spoke"
)

// Engine is the program that the spoke starts to apply bundles.
const Engine = "hubward-engine"

// ReplicaLabels are on the Lease of each replica of the hub.
var ReplicaLabels = map[string]string{"app.kubernetes.io/component": "gateway", "app.kubernetes.io/part-of": "hubward"}

// DigestKeySecret has the key with which a hub hashes shared Secrets.
const DigestKeySecret = "hubward-digest-key"

// SnapshotPrefix begins the name of each Secret in which a hub keeps the content that a
// revision's Secret or ConfigMap has.
const SnapshotPrefix = "hubward-snapshot-"

// IdentitySecret has a spoke's key and certificate.
const IdentitySecret = "hubward-identity"

// Agent is the name of the node agent's namespace, and of each of its objects.
const Agent = "hubward-node"

// StartupTaint is the start-up taint's key for Cluster Autoscaler, which knows such a taint by
// StartupTaintPrefix. It takes any other for a lasting one, and goes on adding nodes.
const (
	StartupTaintPrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
	StartupTaint       = StartupTaintPrefix + "hubward"
)

// ManagedByLabel has the value Manager on the objects that the spoke makes, other
// than the agent's.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	Manager        = "hubward"
)

// Contract names the one contract that a buyer's Reservation can have. The UID
// keeps other clusters from guessing it.
func Contract(buyer string, reservation types.NamespacedName, uid types.UID) string {
	identity := strings.Join([]string{buyer, reservation.String(), string(uid)}, "/")
	return hashed(buyer+"-"+reservation.Name, identity, validation.DNS1123LabelMaxLength-len(BoughtNamespace("")))
}

// BoughtNamespace names the namespace that a provider makes for a contract.
func BoughtNamespace(contract string) string { return "hubward-" + contract }

// Joined returns the parts with dashes between them, or their Child if that is
// no valid name. Unlike a Child's, two parents' results may be equal.
func Joined(parts ...string) string {
	if name := strings.Join(parts, "-"); len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return Child(parts...)
}

// Label returns a name as a label's value: as it is if it fits.
func Label(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return Child(name)
}

// Child returns a valid object name that shows its parts as far as they fit.
// It always ends in their digest, since ("a-b", "c") and ("a", "b-c") would
// otherwise collide.
func Child(parts ...string) string {
	return hashed(strings.Join(parts, "-"), strings.Join(parts, "/"), validation.DNS1123LabelMaxLength)
}

func hashed(shown, identity string, limit int) string {
	suffix := "-" + DigestOf(identity).String()[:12]
	words := strings.FieldsFunc(strings.ToLower(shown), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	readable := strings.Join(words, "-")
	readable = readable[:min(len(readable), limit-len(suffix))]
	return strings.TrimPrefix(strings.TrimSuffix(readable, "-")+suffix, "-")
}
