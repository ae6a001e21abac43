package dashboard

import (
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/names"
)

// Kubeconfig says how the user reaches the hub, so that the commands on the page reach it too.
type Kubeconfig struct {
	// Path is empty unless the user has named a file.
	Path string

	// Context is the hub's, and is what the page calls the hub. Contexts are all that there are.
	Context  string
	Contexts []string
}

func viewShell(config Kubeconfig, hub fleet.Hub, isTenant bool) shellView {
	flag := func(name, value string) string {
		if value == "" {
			return ""
		}
		return " --" + name + " " + output.ShellWord(value)
	}
	file := flag("kubeconfig", config.Path)
	view := shellView{
		Hub: flag("context", config.Context) + file, Contexts: config.Contexts, File: file,
		Join: flag("hub-context", config.Context) + flag("hub-kubeconfig", config.Path),
	}
	if hub.Namespace != names.HubNamespace {
		view.HubNamespace = flag("hub-namespace", hub.Namespace)
	}
	if isTenant {
		view.Tenant = flag("namespace", hub.Own)
	}
	return view
}
