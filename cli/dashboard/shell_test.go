package dashboard

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/names"
)

func TestCommandsGetTheUsersOwnFlags(t *testing.T) {
	g := NewWithT(t)
	g.Expect(viewShell(Kubeconfig{}, fleet.Hub{Namespace: names.HubNamespace, Own: "default"}, false)).To(BeZero())
	g.Expect(viewShell(Kubeconfig{Path: "my config", Context: "a;b"}, fleet.Hub{Namespace: "fleet", Own: "shop"}, true)).To(Equal(shellView{
		Hub: " --context 'a;b' --kubeconfig 'my config'", Join: " --hub-context 'a;b' --hub-kubeconfig 'my config'",
		HubNamespace: " --hub-namespace fleet", Tenant: " --namespace shop", File: " --kubeconfig 'my config'",
	}))
}
