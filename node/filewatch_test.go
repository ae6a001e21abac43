package node

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/wake"
)

func TestAFileIsFollowedThroughEveryChangeOnTheWayToIt(t *testing.T) {
	g, root := NewWithT(t), t.TempDir()
	file, changed := filepath.Join(root, "etc/certs.d/docker.io/hosts.toml"), wake.New()
	watch := newFileWatch(root, changed.Raise)
	defer watch.close()

	write := func() error {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		return os.WriteFile(file, []byte("x"), 0o644)
	}
	// settle does what the worker does, until the watch has no more to say.
	settle := func() {
		for {
			g.Expect(watch.follow([]string{file})).To(BeTrue())
			select {
			case <-changed:
			case <-time.After(4 * debounce):
				return
			}
		}
	}
	for _, step := range []func() error{
		write,
		write,
		func() error { return os.Chmod(file, 0o600) },
		func() error { return os.Rename(filepath.Join(root, "etc/certs.d"), filepath.Join(root, "etc/old")) },
		write,
		write,
		func() error { return os.RemoveAll(filepath.Join(root, "etc")) },
		write,
		func() error { return os.Remove(file) },
	} {
		settle()
		g.Expect(step()).To(Succeed())
		g.Eventually(changed, 10*time.Second).Should(Receive())
	}
	g.Expect(watch.concerns(filepath.Join(root, "etc/passwd"))).To(BeFalse())
}
