package hostfiles

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/node/host"
)

const sharedText = "a = 1\n"

// versions are applied one after another, and touch every kind of file.
var versions = [][]Claim{
	{
		{Owner: "a", Path: "/etc/theirs", Data: []byte("one"), Mode: 0o600},
		{Owner: "a", Path: "/etc/link", Data: []byte("one"), Mode: 0o644},
		{Owner: "a", Path: "/etc/new/deep/file", Data: []byte("one"), Mode: 0o644, Reload: true},
		{Owner: "a", Path: "/etc/shared.json", Setting: &Setting{Key: "value", Value: "1"}},
		{Owner: "b", Path: "/etc/shared.json", Setting: &Setting{Key: "list", Member: "one"}},
		{Owner: "b", Path: "/etc/auth/new.json", Mode: 0o600, Setting: &Setting{Section: "auths", Key: "one", Value: "{}"}},
		{Path: "/etc/shared.toml", Splice: &Splice{Base: host.Digest(sharedText), Offset: 4, Old: "1", New: "2 # ours"}},
	},
	{
		{Owner: "a", Path: "/etc/theirs", Data: []byte("two"), Mode: 0o644},
		{Owner: "a", Path: "/etc/new/other", Data: []byte("two"), Mode: 0o644},
		{Owner: "b", Path: "/etc/shared.json", Setting: &Setting{Key: "list", Member: "two"}},
		{Owner: "b", Path: "/etc/auth/new.json", Mode: 0o600, Setting: &Setting{Section: "auths", Key: "two", Value: "{}"}},
	},
	nil,
}

func TestACrashAtAnyStepLosesNoOriginal(t *testing.T) {
	for step, crashed := 1, true; crashed; step++ {
		// After the crash, the agent finds any of the versions wanted.
		for next := range versions {
			g, root := NewWithT(t), layOut(t)
			before := snapshot(g, root)
			if crashed = applyUntil(g, root, step); step == 1 {
				g.Expect(crashed).To(BeTrue())
			}

			ed, _, err := Open(root, "record.json")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(ed.Apply(versions[next]).Failures).To(BeEmpty())
			g.Expect(ed.Apply(nil).Failures).To(BeEmpty())
			g.Expect(ed.MarkReloaded()).To(Succeed())
			g.Expect(snapshot(g, root)).To(Equal(before), "after a crash at step %d, then version %d", step, next)
		}
	}
}

func TestAChangeAwaitsItsReloadAcrossACrash(t *testing.T) {
	g, root := NewWithT(t), layOut(t)
	for step := 1; !root.Exists("/etc/new/deep/file"); step++ {
		applyUntil(g, root, step)
	}
	ed, _, err := Open(root, "record.json")
	g.Expect(err).NotTo(HaveOccurred())
	owners, _ := ed.AwaitingReload()
	g.Expect(owners).To(ConsistOf("a"))
}

func TestWhatACutShortWriteLeftIsRemoved(t *testing.T) {
	g, root := NewWithT(t), layOut(t)
	g.Expect(root.WriteFile("/etc/.theirs20250101", []byte("a backup"), 0o600)).To(Succeed())
	before := snapshot(g, root)
	ed, _, err := Open(root, "record.json")
	g.Expect(err).NotTo(HaveOccurred())
	ed.Apply(versions[1])
	g.Expect(root.WriteFile("/etc/.theirs5577006791947779410", []byte("half a secret"), 0o600)).To(Succeed())
	ed.Apply(nil)
	g.Expect(snapshot(g, root)).To(Equal(before))
}

func TestNothingChangesUnlessItsOriginalIsOnRecord(t *testing.T) {
	g, root := NewWithT(t), layOut(t)
	ed, _, err := Open(root, "record.json")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(root.WriteFile(host.StateDir+"/record.json/in-the-way", nil, 0o600)).To(Succeed())
	before := snapshot(g, root)
	g.Expect(ed.Apply(versions[0]).Failures).To(HaveKeyWithValue("a", MatchError(HavePrefix("writing the agent's record /var/lib/hubward/record.json: "))))
	g.Expect(snapshot(g, root)).To(Equal(before))
}

// applyUntil applies the versions, and reports whether it crashed before the step'th write.
func applyUntil(g *WithT, root host.Root, step int) (crashed bool) {
	ed, _, err := Open(root, "record.json")
	g.Expect(err).NotTo(HaveOccurred())
	ed.beforeWrite = func() {
		if step--; step == 0 {
			crashed = true
			panic("crash")
		}
	}
	defer func() {
		if crashed {
			_ = recover()
		}
	}()
	for _, claims := range versions {
		g.Expect(ed.Apply(claims).Failures).To(BeEmpty())
	}
	return false
}

func layOut(t *testing.T) host.Root {
	g, root := NewWithT(t), host.Root(t.TempDir())
	g.Expect(root.WriteFile("/etc/theirs", []byte("\x00\xff"), 0o440)).To(Succeed())
	g.Expect(root.WriteFile("/etc/shared.json", []byte(`{ "value":0 }`), 0o640)).To(Succeed())
	g.Expect(root.WriteFile("/etc/shared.toml", []byte(sharedText), 0o600)).To(Succeed())
	g.Expect(os.Symlink("../nowhere", filepath.Join(string(root), "etc/link"))).To(Succeed())
	for _, dir := range []string{host.StateDir, host.BackupDir} {
		g.Expect(os.MkdirAll(filepath.Join(string(root), dir), 0o755)).To(Succeed())
	}
	return root
}

func snapshot(g *WithT, root host.Root) map[string]string {
	files := map[string]string{}
	g.Expect(filepath.Walk(string(root), func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			data, _ := os.ReadFile(name)
			link, _ := os.Readlink(name)
			files[strings.TrimPrefix(name, string(root))] = fmt.Sprintf("%s %q %s", info.Mode(), data, link)
		}
		return err
	})).To(Succeed())
	return files
}
