package command

import (
	"github.com/spf13/cobra"

	"github.com/hubward/hubward/internal/names"
)

// The name and the help of the flag that says where the hub chart is.
const (
	HubNamespaceFlag  = "hub-namespace"
	HubNamespaceUsage = "The namespace that the hub chart is installed in."
)

// AddHubNamespace adds --hub-namespace, for the commands whose --namespace is a policy's.
func AddHubNamespace(cmd *cobra.Command) {
	cmd.PersistentFlags().String(HubNamespaceFlag, names.HubNamespace, HubNamespaceUsage)
}
