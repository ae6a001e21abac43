package registry

import (
	"context"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/registry/verify"
	"github.com/hubward/hubward/node/task"
)

// managers own all registry settings of their nodes. Each is known by the name
// of the operating system, or by a file.
var managers = []struct{ osImage, file, advice string }{
	{"Talos", "", "Talos writes registry settings from its machine configuration; set them there"},
	{"Bottlerocket", "", "Bottlerocket writes registry settings from its API; use settings.container-registry"},
	{
		"Red Hat Enterprise Linux CoreOS", "/etc/machine-config-daemon/currentconfig",
		"OpenShift's Machine Config Operator owns registry settings; use an ImageDigestMirrorSet or ImageTagMirrorSet",
	},
}

// otherManager returns an error if something else owns the node's registries.
func otherManager(root host.Root, node spokev1.NodeInfo) error {
	for _, m := range managers {
		if strings.HasPrefix(node.OSImage, m.osImage) || m.file != "" && root.Exists(m.file) {
			return task.Errorf(reasons.ManagedElsewhere, "%s", m.advice)
		}
	}
	return nil
}

// unsupportedView is the view of a node on which the agent cannot configure registries.
type unsupportedView struct{ err error }

func (v unsupportedView) Render(route.Route) (engine.Rendering, error) {
	return engine.Rendering{}, v.err
}
func (unsupportedView) Reads() []string      { return nil }
func (unsupportedView) Candidates() []string { return nil }

func (unsupportedView) Probe(_ route.Route, s route.Server, _ hostfiles.Preview) verify.Probe {
	return verify.Probe{Server: s}
}

func (unsupportedView) Activate(context.Context, engine.Written) engine.Activation {
	return engine.Activation{}
}
