package registry_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

func TestDaemonJSONKeepsWhatTheAdministratorHasAndAdds(t *testing.T) {
	n := newNode(t, "docker://28.2.2")
	n.write(daemonJSON, `{"mtu": 9007199254740993, "insecure-registries": ["both.io"], "labels": ["a<b"]}`)
	hub, others := entry("a", oneMirror), entry("b", `[{name: both.io, plainHTTP: true}, {name: ours.io, plainHTTP: true}]`)
	n.Expect(n.sync(hub, others).Results).To(HaveEach(beReady()))

	edited := strings.NewReplacer(`"mtu"`, `"debug": true, "mtu"`, `"ours.io"`, `"ours.io", "later.io"`).Replace(n.read(daemonJSON))
	n.write(daemonJSON, edited)
	n.Expect(n.sync(hub, others).Repairs).To(BeEmpty())
	n.Expect(n.read(daemonJSON)).To(Equal(edited))

	n.Expect(os.Remove(n.path(daemonJSON))).To(Succeed())
	n.restartAgent()
	n.sync(hub)
	n.Expect(n.read(daemonJSON)).To(And(ContainSubstring("mirror.example.com"), Not(ContainSubstring("ours.io"))))
	n.sync()
	n.Expect(strings.Join(strings.Fields(n.read(daemonJSON)), "")).
		To(Equal(`{"debug":true,"mtu":9007199254740993,"insecure-registries":["both.io","later.io"],"labels":["a<b"]}`))
}

func TestABrokenDaemonJSONIsLeftAlone(t *testing.T) {
	e := entry("a", `[{name: quay.io, insecureSkipVerify: true, caSecretRef: {name: ca}}]`)
	for text, cause := range map[string]string{
		"{\n\"debug\": true,\n}":          "is not valid JSON at line 3",
		`{} {}`:                           "is not valid JSON at line 1",
		`[]`:                              "is not a JSON object",
		`{"insecure-registries": "a.io"}`: `has a key "insecure-registries" that is not a list of strings`,
	} {
		n := newNode(t, "docker://28.2.2")
		n.write(daemonJSON, text)
		before := n.tree()
		out := n.sync(e)
		n.Expect(out.Results["a"]).To(be(spokev1.StateFailed, "RuntimeConfigInvalid", daemonJSON+" "+cause))
		n.Expect(out.Watch).To(ContainElement(n.path(daemonJSON)))
		n.Expect(n.tree()).To(Equal(before))

		n.write(daemonJSON, "\ufeff{}")
		n.Expect(n.result(e)).To(beReady())
	}
}

func TestAWithdrawalWaitsForABrokenDaemonJSON(t *testing.T) {
	n := newNode(t, "docker://28.2.2")
	before := n.tree()
	n.sync(entry("a", oneMirror))
	text := n.read(daemonJSON)
	n.write(daemonJSON, text+",")
	n.Expect(n.sync().Results).To(HaveKeyWithValue("a", be(spokev1.StateFailed, "RuntimeConfigInvalid", "undoing it")))
	n.write(daemonJSON, text)
	n.expectUndone(before)
}

func TestADaemonJSONThatIsBeingRewrittenIsNotReplaced(t *testing.T) {
	n := newNode(t, "docker://28.2.2")
	n.sync(entry("a", oneMirror))
	file, err := os.Create(n.path(daemonJSON))
	n.Expect(err).NotTo(HaveOccurred())
	// A time that is yet to come keeps the file just emptied, however slow the test.
	n.Expect(os.Chtimes(file.Name(), time.Time{}, time.Now().Add(30*time.Second))).To(Succeed())
	n.Expect(n.sync(entry("a", oneMirror)).After).To(BeNumerically("<", time.Second))
	n.Expect(file.WriteString(`{"debug": true}`)).Error().To(Succeed())
	n.Expect(file.Close()).To(Succeed())
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())
	n.Expect(n.read(daemonJSON)).To(And(ContainSubstring("debug"), ContainSubstring("mirror.example.com")))

	n.write(daemonJSON, "")
	n.Eventually(func() task.Result { return n.result(entry("a", oneMirror)) }).Should(beReady())
	n.Expect(n.read(daemonJSON)).To(ContainSubstring("mirror.example.com"))
}

func TestDockersContainerdStoreTakesNoCAForAMirror(t *testing.T) {
	n := newNode(t, "docker://28.2.2")
	n.write(daemonJSON, `{"features": {"containerd-snapshotter": true}}`)
	n.Expect(n.result(entry("a", "["+mirror(`url: "https://m.io", caSecretRef: {name: ca}`)+"]"))).
		To(be(spokev1.StateUnsupported, "FieldUnsupported", "mirrors[0].caSecretRef"))
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())
}

func TestDockerIsAskedWhichImageStoreItUses(t *testing.T) {
	for answer, want := range map[string]OmegaMatcher{
		`[["driver-type", "io.containerd.snapshotter.v1"]]`: be(spokev1.StateUnsupported, "FieldUnsupported", "mirrors[0].caSecretRef"),
		`[["Backing Filesystem", "extfs"]]`:                 beReady(),
	} {
		n := newNode(t, "docker://29.1.0")
		// A socket's path must be short, and a test's own folder has the test's name.
		root, err := os.MkdirTemp("", "node") //nolint:usetesting // See above.
		n.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = os.RemoveAll(root) })
		n.options.Root = host.Root(root)
		n.restartAgent()
		listener, err := net.Listen("unix", n.path("/s"))
		n.Expect(err).NotTo(HaveOccurred())
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"DriverStatus": %s, "RegistryConfig": {"Mirrors": ["https://m.io/"]}}`, answer)
		})}}
		server.Start()
		n.pretend(100, n.path("/"), "dockerd", "-H", "unix:///s")
		n.Eventually(n.result).WithArguments(entry("a", "["+mirror(`url: "https://m.io", caSecretRef: {name: ca}`)+"]")).Should(want)
		server.Close()
	}
}

func TestAHostsFileThatDockersContainerdStorePrefersIsNamed(t *testing.T) {
	n := newNode(t, "docker://29.1.0")
	n.write("/etc/docker/certs.d/_default/hosts.toml", "[host.'https://theirs.example.com']\n")
	n.Expect(n.result(entry("a", oneMirror))).To(be(spokev1.StateFailed, "Overridden", "/etc/docker/certs.d/_default/hosts.toml"))
	n.write(daemonJSON, `{"features": {"containerd-snapshotter": false}}`)
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())
}
