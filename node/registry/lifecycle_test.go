package registry_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

func onEachRuntime(t *testing.T, test func(n *node, file string)) {
	for runtime, file := range runtimes {
		t.Run(strings.Replace(runtime, "://", " ", 1), func(t *testing.T) { test(newNode(t, runtime), file) })
	}
}

func TestAWithdrawalAfterARestartLeavesNoTrace(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		before := n.tree()
		n.Expect(n.result(entry("a", `[{name: docker.io, mirrors: [{url: "https://mirror.example.com", caSecretRef: {name: ca}, clientCertSecretRef: {name: client}}]}]`))).To(beReady())
		n.Expect(n.read(file)).To(ContainSubstring("mirror.example.com"))
		n.restartAgent()
		n.expectUndone(before)
	})
}

func TestTheAdministratorsFileComesBackByteForByte(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.write(file, "{ \"registry-mirrors\":\t[\"https://old.example.com\"] }\r\n")
		n.Expect(os.Chmod(n.path(file), 0o640)).To(Succeed())
		before := n.tree()
		n.Expect(n.result(entry("a", oneMirror))).To(beReady())
		n.Expect(n.read(file)).NotTo(ContainSubstring("old.example.com"))
		n.restartAgent()
		n.Expect(n.result(entry("a", strings.Replace(oneMirror, "mirror.", "second.", 1)))).To(beReady())
		n.expectUndone(before)
	})
}

func TestASymbolicLinkComesBack(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.write("/srv/theirs", "{}")
		n.write(file, "")
		n.Expect(os.Remove(n.path(file))).To(Succeed())
		n.Expect(os.Symlink("/srv/theirs", n.path(file))).To(Succeed())
		before := n.tree()
		n.Expect(n.result(entry("a", oneMirror))).To(beReady())
		n.Expect(n.options.Root.ReadFile(file)).To(ContainSubstring("mirror.example.com"))
		n.expectUndone(before)
	})
}

func TestNothingIsWrittenTwice(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.sync(entry("a", oneMirror))
		names := append(n.records(), file)
		first := map[string]os.FileInfo{}
		for _, name := range names {
			// While the file is open, a replacement cannot reuse its inode.
			open, err := os.Open(n.path(name))
			n.Expect(err).NotTo(HaveOccurred())
			n.t.Cleanup(func() { _ = open.Close() })
			first[name], _ = open.Stat()
		}
		n.restartAgent()
		out := n.sync(entry("a", oneMirror))
		n.Expect(out.Results["a"]).To(beReady())
		n.Expect(out.Repairs).To(BeEmpty())
		for _, name := range names {
			now, _ := os.Stat(n.path(name))
			n.Expect(os.SameFile(first[name], now)).To(BeTrue(), name)
		}
	})
}

func TestChangesByHandAreRepaired(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.Expect(n.sync(entry("a", oneMirror)).Watch).To(ContainElement(n.path(file)))
		want, text := n.tree(), n.read(file)
		addition := text + "\n[host.\"https://added.example.com\"]\n"
		if file == daemonJSON {
			addition = strings.Replace(text, "[", `["https://added.example.com",`, 1)
		}
		for _, damage := range []func(){
			func() { n.write(file, strings.Replace(text, "mirror.example", "edited.example", 1)) },
			func() { n.write(file, addition) },
			func() { n.Expect(os.Remove(n.path(file))).To(Succeed()) },
		} {
			damage()
			out := n.sync(entry("a", oneMirror))
			n.Expect(out.Repairs).To(ConsistOf(HavePrefix(file)))
			n.Expect(out.Results["a"]).To(beReady())
			n.Expect(n.tree()).To(Equal(want))
		}
	})
}

func TestABadVersionLeavesTheLastGoodOneInPlaceAndRepaired(t *testing.T) {
	bad := entry("a", `[{name: docker.io, mirrors: [{url: "https://new.example.com", caSecretRef: {name: login}}]}]`)
	held := task.Entry{Hold: true}
	held.Name = "a"
	onEachRuntime(t, func(n *node, file string) {
		before := n.tree()
		n.sync(entry("a", oneMirror))
		good := n.tree()
		n.restartAgent()

		n.Expect(os.Remove(n.path(file))).To(Succeed())
		n.Expect(n.result(bad)).To(be(spokev1.StateFailed, "InvalidReference", "lacks the key ca.crt; the previous version stays in place"))
		n.Expect(n.tree()).To(Equal(good))

		n.Expect(os.Remove(n.path(file))).To(Succeed())
		n.Expect(n.sync(held).Results).To(BeEmpty())
		n.Expect(n.tree()).To(Equal(good))
		n.expectUndone(before)
	})
}

func TestARegistryPassesFromAHeldEntryToAnother(t *testing.T) {
	held := entry("b", oneMirror)
	held.Hold = true
	onEachRuntime(t, func(n *node, file string) {
		before := n.tree()
		n.sync(entry("b", oneMirror))
		n.Expect(n.result(entry("a", strings.Replace(oneMirror, "mirror.", "winner.", 1)), held)).To(beReady())
		n.Expect(n.read(file)).To(And(ContainSubstring("winner.example"), Not(ContainSubstring("mirror.example"))))
		n.expectUndone(before)
	})
}

func TestARegistryInTwoEntriesStaysWithTheFirst(t *testing.T) {
	first, second := entry("a", strings.Replace(oneMirror, "mirror.", "winner.", 1)), entry("b", oneMirror)
	held := first
	held.Hold = true
	onEachRuntime(t, func(n *node, file string) {
		n.write(file, `{"registry-mirrors": ["https://old.example.com"]}`)
		before := n.tree()
		n.Expect(n.result(second)).To(beReady())
		n.Expect(n.result(first, second)).To(beReady())
		n.Expect(n.read(file)).To(ContainSubstring("winner.example"))
		won := n.tree()

		// After a restart of the agent, an entry is on hold until its Secrets arrive.
		for _, entries := range [][]task.Entry{{held, second}, {first, second}, {first, entry("b", `[{name: docker.io}]`)}} {
			n.restartAgent()
			out := n.sync(entries...)
			n.Expect(out.Results["b"]).To(be(spokev1.StateFailed, "Conflict", "RegistryConfig a also has docker.io"))
			n.Expect(out.Repairs).To(BeEmpty())
			n.Expect(n.tree()).To(Equal(won))
		}
		n.Expect(n.result(second)).To(beReady())
		n.Expect(n.read(file)).To(ContainSubstring("mirror.example"))
		n.expectUndone(before)
	})
}

func TestAFailingEntryDisturbsNoOther(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		for _, dir := range []string{"/etc/containerd", "/etc/containers", "/etc/docker"} {
			n.write(dir+"/certs.d/quay.io", "a file where a folder belongs")
		}
		before := n.tree()
		out := n.sync(entry("a", `[{name: ghcr.io, insecureSkipVerify: true}, {name: quay.io, caSecretRef: {name: ca}}]`), entry("b", oneMirror))
		n.Expect(out.Results["a"]).To(be(spokev1.StateFailed, "WriteFailed", "not a directory"))
		n.Expect(out.Results["b"]).To(beReady())
		n.Expect(n.read(file)).To(ContainSubstring("mirror.example.com"))
		n.Expect(n.tree()).NotTo(ContainElement(ContainSubstring("ghcr.io")))
		n.expectUndone(before)
	})
}

func TestAVersionThatIsWrittenOnlyInPartIsTakenBack(t *testing.T) {
	n := newNode(t, "containerd://2.1.4")
	n.sync(entry("a", oneMirror))
	n.Expect(os.Symlink("docker.io", n.path("/etc/containerd/certs.d/index.docker.io"))).To(Succeed())
	good := n.tree()
	next := entry("a", `[{name: docker.io, mirrors: [{url: "https://new.example.com"}]}, {name: index.docker.io, plainHTTP: true}]`)
	for range 2 {
		n.Expect(n.result(next)).To(be(spokev1.StateFailed, "SettingConflict", "is the same file as"))
		n.Expect(n.tree()).To(Equal(good))
	}
	n.Expect(os.Remove(n.path("/etc/containerd/certs.d/index.docker.io"))).To(Succeed())
	n.Eventually(func() task.Result { return n.result(next) }).Should(beReady())
}

func TestSecretsRotateInPrivateFiles(t *testing.T) {
	for runtime, file := range map[string]string{"containerd://2.1.4": hubHosts, "cri-o://1.34.1": authJSON} {
		n := newNode(t, runtime)
		e := entry("a", `[{name: docker.io, mirrors: [{url: "https://mirror.example.com", credentialsSecretRef: {name: login}}]}]`)
		n.sync(e)
		n.Expect(n.tree()[file]).To(And(HavePrefix("-rw-------"), ContainSubstring("cm9ib3Q6czNjcmV0")))
		for _, record := range n.records() {
			n.Expect(os.Stat(n.path(record))).To(HaveField("Mode()", os.FileMode(0o600)))
		}

		e.Secrets["login"]["password"] = []byte("rotated")
		n.Expect(os.Chmod(n.path(file), 0o644)).To(Succeed())
		n.Expect(n.result(e)).To(beReady())
		n.Expect(n.tree()[file]).To(And(HavePrefix("-rw-------"), ContainSubstring("cm9ib3Q6cm90YXRlZA=="), Not(ContainSubstring("cm9ib3Q6czNjcmV0"))))
	}
}

func TestFilesFollowANodeThatChangesItsRuntime(t *testing.T) {
	n := newNode(t, "docker://28.2.2")
	before := n.tree()
	n.sync(entry("a", oneMirror))
	n.in.Node = spokev1.NodeInfo{Runtime: "cri-o", RuntimeVersion: "1.34.1"}
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())
	n.Expect(n.tree()).To(And(HaveKey(hubDropIn), Not(HaveKey(daemonJSON))))
	n.expectUndone(before)
}
