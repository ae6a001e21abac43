// Package engine is the contract between the registry task and the code that
// knows one container runtime.
package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

// Banner opens every file that allows a comment.
const Banner = "# Written by Hubward, which undoes changes made by hand.\n"

// Engine is one container runtime. It lives as long as the agent.
type Engine interface {
	// Inspect looks at the node. What is wrong there is an error of the view's
	// Render, so that earlier changes can still be undone.
	Inspect(ctx context.Context, in task.Input, files Files) View
}

// View is a runtime on a node, at one moment.
type View interface {
	// Render returns what the node's files must hold for the route. It changes
	// nothing.
	Render(route.Route) (Rendering, error)

	// Probe says how the runtime would reach one of the route's servers, once
	// the node holds those files.
	Probe(route.Route, route.Server, hostfiles.Preview) verify.Probe

	// Activate makes the running runtime load the files. It never waits, and is called again until it
	// reports no error.
	Activate(context.Context, Written) Activation

	// Reads lists the files and folders that the view depends on.
	Reads() []string

	// Candidates lists the node's files that may be whole files of earlier
	// renderings, for an agent that has lost every record of them.
	Candidates() []string
}

// Rendering is a route in a runtime's own terms.
type Rendering struct {
	// Claims are written in order, so a file comes after those that it names.
	Claims []hostfiles.Claim

	// Note is something worth knowing that does not keep the node from being ready.
	Note string

	// Blocked is true if the node's own settings keep pulls from the registry itself.
	Blocked bool

	// Unmet fails the entry although the claims are written: they are safe, and better than the previous
	// ones, but the node's own settings keep a part of the route from taking effect.
	Unmet error
}

// Written is what the node's files hold.
type Written struct {
	// Claims are those of all entries, and EngineClaims those of the last Activation.
	Claims, EngineClaims []hostfiles.Claim

	// AwaitingReload is true while a change needs a reload. Generation grows with each such change.
	AwaitingReload bool
	Generation     int
}

// Activation is how far a runtime has got.
type Activation struct {
	// Err is nil once the runtime obeys the files, or is not running.
	Err error

	// EngineClaims are claims that the engine needs for itself from now on. If they have changed, they are
	// applied and Activate is called again.
	EngineClaims []hostfiles.Claim

	WantsRestart bool

	// After, unless zero, asks to be called again no later than this.
	After time.Duration
}

// Before reports whether the node's runtime is older than the version of those
// components. A version that cannot be read is taken for a recent one.
func Before(node spokev1.NodeInfo, components ...uint) bool {
	v, err := version.ParseGeneric(node.RuntimeVersion)
	return err == nil && slices.Compare([]uint{v.Major(), v.Minor(), v.Patch()}, components) < 0
}
