// Package names holds the names that Hubward's programs and charts agree on,
// and derives children's names from their parents'.
package names

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hubward/hubward/internal/digest"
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

// Agent is the name of the node agent's namespace, and of each of its objects.
const Agent = "hubward-node"

// Child returns a valid object name that shows its parts as far as they fit.
// It always ends in their digest, since ("a-b", "c") and ("a", "b-c") would
// otherwise collide.
func Child(parts ...string) string {
	suffix := "-" + digest.Of(strings.Join(parts, "/")).String()[:12]
	words := strings.FieldsFunc(strings.ToLower(strings.Join(parts, "-")), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	readable := strings.Join(words, "-")
	readable = readable[:min(len(readable), validation.DNS1123LabelMaxLength-len(suffix))]
	return strings.TrimPrefix(strings.TrimSuffix(readable, "-")+suffix, "-")
}
