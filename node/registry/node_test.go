package registry_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry"
	"github.com/hubward/hubward/node/task"
)

const (
	configTOML = "/etc/containerd/config.toml"
	hubHosts   = "/etc/containerd/certs.d/docker.io/hosts.toml"
	hubDropIn  = "/etc/containers/registries.conf.d/zz-hubward-docker.io.conf"
	authJSON   = "/root/.config/containers/auth.json"
	daemonJSON = "/etc/docker/daemon.json"

	withConfigPath = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = \"/etc/containerd/certs.d\"\n"
	oneMirror      = `[{name: docker.io, mirrors: [{url: "https://mirror.example.com"}]}]`
)

// runtimes are those that the tests run on, with the file that holds docker.io's mirrors.
var runtimes = map[string]string{"containerd://2.1.4": hubHosts, "cri-o://1.34.1": hubDropIn, "docker://28.2.2": daemonJSON}

// node is a folder that stands for a node, and its agent.
type node struct {
	*WithT
	t       *testing.T
	options registry.Options
	in      task.Input
	task    *registry.Task
	ctx     context.Context
	stop    context.CancelFunc
}

func newNode(t *testing.T, runtime string) *node {
	n := &node{WithT: NewWithT(t), t: t, options: registry.Options{Root: host.Root(t.TempDir())}, stop: func() {}}
	n.SetDefaultEventuallyTimeout(30 * time.Second)
	n.in.Node.Runtime, n.in.Node.RuntimeVersion, _ = strings.Cut(runtime, "://")
	n.Expect(os.MkdirAll(n.path(host.StateDir), 0o755)).To(Succeed())
	n.Expect(os.MkdirAll(n.path(host.BackupDir), 0o755)).To(Succeed())
	if n.in.Node.Runtime == spokev1.RuntimeContainerd {
		n.write(configTOML, withConfigPath)
	}
	n.restartAgent()
	return n
}

func (n *node) restartAgent() {
	n.stop()
	n.ctx, n.stop = context.WithCancel(n.t.Context())
	n.task = registry.New(n.options)
}

func (n *node) sync(entries ...task.Entry) task.Outcome {
	n.in.Entries = entries
	return n.task.Sync(n.ctx, n.in)
}

// result syncs, and returns the first entry's result.
func (n *node) result(entries ...task.Entry) task.Result {
	return n.sync(entries...).Results[entries[0].Name]
}

func (n *node) path(name string) string { return filepath.Join(string(n.options.Root), name) }

func (n *node) write(name, text string) {
	n.t.Helper()
	n.Expect(os.MkdirAll(filepath.Dir(n.path(name)), 0o755)).To(Succeed())
	n.Expect(os.WriteFile(n.path(name), []byte(text), 0o644)).To(Succeed())
}

func (n *node) read(name string) string {
	n.t.Helper()
	data, err := os.ReadFile(n.path(name))
	n.Expect(err).NotTo(HaveOccurred())
	return string(data)
}

// tree returns the mode and content of everything on the node but the agent's records.
func (n *node) tree() map[string]string {
	n.t.Helper()
	tree := map[string]string{}
	n.Expect(filepath.Walk(n.path("/"), func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, n.path("/"))
		if err != nil || name == host.StateDir || name == host.BackupDir {
			return cmp.Or(err, filepath.SkipDir)
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = n.read(name)
		}
		tree[name] = fmt.Sprintf("%s\n%s", info.Mode(), content)
		return nil
	})).To(Succeed())
	return tree
}

// expectUndone withdraws every entry, and expects the node to be as it was.
func (n *node) expectUndone(before map[string]string) {
	n.t.Helper()
	n.Eventually(func() map[string]task.Result { return n.sync().Results }).Should(BeEmpty())
	n.Expect(n.tree()).To(Equal(before))
	n.Expect(n.records()).To(BeEmpty())
}

func (n *node) records() []string {
	return append(n.options.Root.List(host.StateDir), n.options.Root.List(host.BackupDir)...)
}

// entry makes an entry from a list of registries in YAML, with Secrets to name.
func entry(name, registries string) task.Entry {
	e := task.Entry{
		Secrets: map[string]map[string][]byte{
			"ca":     {"ca.crt": testCert},
			"client": {"tls.crt": testCert, "tls.key": testKey},
			"login":  {"username": []byte("robot"), "password": []byte("s3cret")},
			"other":  {"username": []byte("robot"), "password": []byte("another")},
		},
		ConfigMaps: map[string]map[string][]byte{"ca": {"ca.crt": testCert}},
	}
	e.Name = name
	if err := yaml.UnmarshalStrict([]byte(registries), &e.Registries); err != nil {
		panic(err)
	}
	return e
}

func beReady() OmegaMatcher { return HaveField("State", spokev1.StateReady) }

func be(state spokev1.State, reason, message string) OmegaMatcher {
	return And(HaveField("State", state), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

var testCert, testKey = func() (cert, key []byte) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	cert, _ = x509.CreateCertificate(nil, template, template, public, private)
	key, _ = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}()
