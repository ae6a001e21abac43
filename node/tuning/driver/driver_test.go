package driver

import (
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/node/host"
)

func TestTheEmbeddedDriverIsUnpackedWherePythonStarts(t *testing.T) {
	g := NewWithT(t)
	dir, err := New(host.Root(t.TempDir()), t.TempDir()).unpack()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(filepath.Join(dir, "main.py")).To(BeARegularFile())
}
