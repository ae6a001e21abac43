package market

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// relayedSuffix is under a domain that never resolves, so a client that ignores the proxy reaches nobody.
const relayedSuffix = ".contracts.hubward.invalid"

// RelayedServer returns the address that stands for a contract's provider, behind the buyer's relay.
func RelayedServer(contract string) string { return "https://" + contract + relayedSuffix }

// RelayedContract is the inverse of RelayedServer, for its host.
func RelayedContract(host string) (contract string, ok bool) {
	contract, ok = strings.CutSuffix(host, relayedSuffix)
	return contract, ok && len(validation.IsDNS1123Subdomain(contract)) == 0
}

// RelayURL returns the Service of the relay, in a spoke chart that is installed in this namespace.
func RelayURL(namespace string) string { return "http://hubward-relay." + namespace + ".svc:8082" }
