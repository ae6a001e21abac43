package stage

import (
	"strings"

	"github.com/hubward/hubward/internal/kinds"
)

// AwaitPolicies waits until every policy of every kind is Ready. flags lead kubectl to the hub.
func (s *Stage) AwaitPolicies(flags string) {
	var resources []string
	for _, kind := range kinds.All {
		resources = append(resources, kind.PolicyResource)
	}
	s.Quietly("kubectl wait " + strings.Join(resources, ",") + " --all --all-namespaces --for condition=Ready --timeout " + s.Timeout.String() + flags)
}
