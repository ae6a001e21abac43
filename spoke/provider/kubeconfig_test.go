package provider

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://api.example.com", %s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
}

func TestAKubeconfigMustBeCompleteInItself(t *testing.T) {
	g := NewWithT(t)
	g.Expect(restConfig(kubeconfig("", "token: abc"))).To(HaveField("BearerToken", "abc"))
	for _, user := range []string{"tokenFile: /token", "client-key: /key", "client-certificate: /crt"} {
		g.Expect(restConfig(kubeconfig("", user))).Error().To(MatchError(ContainSubstring("names a file")))
	}
	g.Expect(restConfig(kubeconfig("certificate-authority: /ca", "token: abc"))).Error().To(MatchError(ContainSubstring("names a file")))
	for _, user := range []string{"exec: {command: login}", "auth-provider: {name: oidc}"} {
		g.Expect(restConfig(kubeconfig("", user))).Error().To(MatchError(ContainSubstring("runs a plugin")))
	}
	g.Expect(restConfig([]byte("token: [s3cret"))).Error().To(MatchError(Not(ContainSubstring("s3cret"))))
}
