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
	data, err := renderKubeconfig(&linkv1.Credentials{Server: "https://api.example.com", Token: token}, "c")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(clientcmd.Load(data)).To(HaveField("AuthInfos", HaveKeyWithValue("c", And(HaveField("Token", token), HaveField("Exec", BeNil())))))
	g.Expect(renderKubeconfig(&linkv1.Credentials{Server: "http://api.example.com"}, "c")).Error().To(MatchError(ContainSubstring("https")))
}
