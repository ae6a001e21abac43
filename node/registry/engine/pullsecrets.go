package engine

import (
	"fmt"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

// CheckPullSecrets is for a runtime that offers the login of a pull to every mirror. It refuses a mirror
// for which that is a risk that the spec has not accepted. A node that has the mirror already keeps it,
// and gets a note.
func CheckPullSecrets(runtime string, r route.Route, nodeHas func(route.Server) bool) (note string, _ error) {
	for _, s := range r.Mirrors {
		var risk string
		switch {
		case s.AllowPullSecrets:
			continue
		case r.IsAny():
			risk = "the pull secrets and cloud tokens for every registry; name the registries"
		case s.Scheme == "http":
			risk = "each pod's pull secret for " + r.Name + ", unencrypted; use https://"
		default:
			continue
		}
		advice := fmt.Sprintf("%s: %s offers %s %s, or set allowPullSecrets: true", s.Field, runtime, s.URL(), risk)
		if !nodeHas(s) {
			return "", task.Errorf(reasons.PullSecretsExposed, "%s", advice)
		}
		note = advice + "; this node has the mirror already, and a new one may refuse it"
	}
	return note, nil
}
