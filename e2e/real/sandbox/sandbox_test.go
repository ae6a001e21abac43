//go:build real && linux

package sandbox_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hubward/hubward/e2e/real/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Enter()
	os.Exit(m.Run())
}

func TestOnlyLoopbackIsUp(t *testing.T) {
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if up := i.Flags&net.FlagUp != 0; up != (i.Name == "lo") {
			t.Errorf("%s: up is %v", i.Name, up)
		}
	}
}

func TestOnlyTheNetworksSettingsAreWritable(t *testing.T) {
	for dir, want := range map[string]bool{"/proc/sys/vm": false, "/sys/kernel": false, "/sys/fs/cgroup": false, "/proc/sys/net": true} {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); err != nil {
			t.Fatal(err)
		}
		if writable := stat.Flags&unix.ST_RDONLY == 0; writable != want {
			t.Errorf("%s: writable is %v", dir, writable)
		}
	}
}

func TestAnOverlayLeavesItsFolderAlone(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	must(t, os.WriteFile(file, []byte("before"), 0o600))
	must(t, sandbox.Overlay(dir))
	must(t, os.WriteFile(file, []byte("after"), 0o600))
	must(t, sandbox.Unmount(dir))
	if data, err := os.ReadFile(file); string(data) != "before" {
		t.Errorf("the file holds %q (%v)", data, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
