//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Overlay keeps the content of the folder dir, and sends every change to
// memory. The machine's own folder is never written.
func Overlay(dir string) error {
	if !entered {
		return errOutside
	}
	scratch, err := os.MkdirTemp("/run", "overlay-")
	if err != nil {
		return err
	}
	upper, work := filepath.Join(scratch, "upper"), filepath.Join(scratch, "work")
	if err := errors.Join(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o755)); err != nil {
		return err
	}
	return mount("overlay", dir, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work))
}

// Tmpfs covers the folder dir with an empty one in memory.
func Tmpfs(dir string) error { return mount("tmpfs", dir, "tmpfs", 0, "mode=755") }

// Bind covers target with source. Both exist, and are both files or both folders.
func Bind(source, target string) error {
	return mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// Unmount undoes the last Overlay, Tmpfs or Bind of target.
func Unmount(target string) error {
	if !entered {
		return errOutside
	}
	if err := unix.Unmount(target, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmounting %s: %w", target, err)
	}
	return nil
}

var errOutside = errors.New("refusing to change the machine's mounts: call sandbox.Enter in TestMain")

func mount(source, target, kind string, flags uintptr, options string) error {
	if !entered {
		return errOutside
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", source, target, err)
	}
	return nil
}
