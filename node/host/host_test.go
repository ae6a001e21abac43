package host

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestDropInsAreOrderedByNameAndHideLaterFolders(t *testing.T) {
	g, root := NewWithT(t), Root(t.TempDir())
	for _, name := range []string{"/etc/d/20.conf", "/etc/d/30.txt", "/lib/d/10.conf", "/lib/d/20.conf"} {
		g.Expect(root.WriteFile(name, nil, 0o644)).To(Succeed())
	}
	g.Expect(root.DropIns([]string{"/etc/d", "/run/d", "/lib/d"})).To(Equal([]string{"/lib/d/10.conf", "/etc/d/20.conf"}))
}
