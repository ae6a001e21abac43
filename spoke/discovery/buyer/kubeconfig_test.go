package buyer

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestAProviderCannotPutAnythingElseInAKubeconfig(t *testing.T) {
	g := NewWithT(t)
	const token = "x\n    exec:\n      command: /bin/sh"
	data, err := renderKubeconfig(&linkv1.Credentials{Server: "https://api.example.com", Token: token}, "c", "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(clientcmd.Load(data)).To(HaveField("AuthInfos", HaveKeyWithValue("c", And(HaveField("Token", token), HaveField("Exec", BeNil())))))
	g.Expect(renderKubeconfig(&linkv1.Credentials{Server: "http://api.example.com"}, "c", "")).Error().To(MatchError(ContainSubstring("https")))
}

func TestARelayedKubeconfigLeadsOnlyToTheRelay(t *testing.T) {
	g := NewWithT(t)
	credentials := &linkv1.Credentials{Relayed: true, Server: "https://api.example.com", ServerName: "10.96.0.1"}
	data, err := renderKubeconfig(credentials, "c", "http://relay:8082")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(clientcmd.Load(data)).To(HaveField("Clusters", HaveKeyWithValue("c", And(
		HaveField("Server", "https://c.contracts.hubward.invalid"), HaveField("ProxyURL", "http://relay:8082"), HaveField("TLSServerName", "10.96.0.1")))))
	g.Expect(renderKubeconfig(credentials, "c", "")).Error().To(MatchError(ContainSubstring("controller.enabled")))
}
