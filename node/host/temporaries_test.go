package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/renameio/v2"
	. "github.com/onsi/gomega"
)

func TestOnlyOurTemporaryFilesAreRemoved(t *testing.T) {
	g, root := NewWithT(t), Root(t.TempDir())
	for _, name := range []string{
		"hosts.toml", ".hosts.toml", ".hosts.toml20250101120000", ".hosts.toml.swp", ".other7754680304985620752", ".hosts.toml12345/tmp.symlink",
	} {
		g.Expect(root.WriteFile(name, nil, 0o600)).To(Succeed())
	}
	theirs, target := root.List("/"), filepath.Join(string(root), "hosts.toml")

	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(string(root)))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(pending.File.Close()).To(Succeed())
	folder := filepath.Join(string(root), ".hosts.toml1234567890")
	g.Expect(os.Mkdir(folder, 0o700)).To(Succeed())
	g.Expect(os.Symlink("hosts.toml", filepath.Join(folder, "tmp.symlink"))).To(Succeed())

	g.Expect(RemoveTemporaries(target)).To(Succeed())
	g.Expect(root.List("/")).To(Equal(theirs))
}
