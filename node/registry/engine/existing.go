package engine

import (
	"fmt"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

// Files are two views of a node's files, which are good until the next write.
type Files struct {
	// Original is the node without the agent's changes, and Current the node with the last good ones.
	Original, Current hostfiles.Preview
}

// Registries returns those of all the node's entries.
func Registries(in task.Input) (all []spokev1.Registry) {
	for _, entry := range in.Entries {
		all = append(all, entry.Registries...)
	}
	return all
}

// KeepsInsecure decides about a server that the administrator's file source reaches without a checked
// certificate. That stays so unless the route says how to connect. A route's login never goes over such a
// connection unless the route itself allows it.
func KeepsInsecure(s route.Server, source string) (bool, error) {
	switch {
	case s.Insecure() || s.CA != nil || s.Cert != nil:
		return false, nil
	case s.Login != nil:
		return false, task.Errorf(reasons.Overridden, "%s.credentialsSecretRef: %s reaches %s without a checked certificate; set its CA, or accept that with insecureSkipVerify or plainHTTP",
			s.Field, source, s.Host)
	}
	return true, nil
}

// Block records that the administrator's file source keeps pulls from the registry itself. That stays so,
// and a route that only says how to connect to the registry then has no effect.
func (out *Rendering) Block(r route.Route, source string) {
	out.Blocked = true
	s := r.Upstream
	switch {
	case !r.Fallback:
	case len(r.Mirrors) == 0 && (s.Insecure() || s.CA != nil || s.Cert != nil || s.Login != nil || len(s.Headers) > 0):
		out.Unmet = task.Errorf(reasons.Overridden, "%s: %s keeps pulls from the registry itself, so these settings have no effect; change that file, or give them to a mirror", s.Field, source)
	case out.Note == "":
		out.Note = fmt.Sprintf("%s still keeps pulls from %s itself", source, r.Name)
	}
}
