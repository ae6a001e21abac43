package kubeconfig

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
)

const hubKubeconfig = `apiVersion: v1
kind: Config
current-context: hub
contexts: [{name: hub, context: {cluster: hub, user: me}}]
clusters:
  - name: hub
    cluster:
      server: https://hub.example.com/k8s/
      certificate-authority: ca.crt
      tls-server-name: hub.internal
      proxy-url: http://proxy.example.com:3128
      extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: hub}}]
users:
  - name: me
    user: {as: ops, exec: {apiVersion: client.authentication.k8s.io/v1, command: login, interactiveMode: Never, provideClusterInfo: true}}
  - name: other
    user: {token: not-for-the-hub}
`

func TestAContextDiffersFromTheHubsOnlyInItsPath(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.WriteFile(filepath.Join(dir, "ca.crt"), nil, 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "config"), []byte(hubKubeconfig), 0o600)).To(Succeed())
	hub, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "config"))
	g.Expect(err).NotTo(HaveOccurred())

	config, err := build(hub, []string{"a", "b"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(config.Contexts).To(HaveLen(2))
	data, err := clientcmd.Write(*config)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(string(data)).NotTo(ContainSubstring("not-for-the-hub"))
	first, err := clientcmd.RESTConfigFromKubeConfig(data)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(first.Host).To(Equal("https://hub.example.com/k8s/apis/access.hubward.dev/v1alpha1/clusters/a/proxy"))
	g.Expect(first.TLSClientConfig).To(Equal(hub.TLSClientConfig))
	g.Expect(first.ExecProvider).To(Equal(hub.ExecProvider))
	g.Expect(first.Impersonate.UserName).To(Equal("ops"))
	g.Expect(first.Proxy(nil)).To(HaveField("Host", "proxy.example.com:3128"))
}
