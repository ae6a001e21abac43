//go:build linux

// Package sandbox runs a test binary in network, mount and PID namespaces of
// its own, so that it can drive real daemons as root and leave no trace.
//
// Inside, the only interface is loopback, /run is empty, and /sys and /proc/sys
// are read-only, but for /proc/sys/net, which belongs to the new network. Every
// process ends with the tests. Other files are still the machine's: cover what
// a daemon writes with Overlay, Tmpfs or Bind.
package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// marker is in the environment of the binary's second run.
const marker = "HUBWARD_SANDBOX"

// entered is true once the namespaces are set up.
var entered bool

// Enter returns only inside the sandbox. Call it first in TestMain: outside,
// it runs the binary again with the same arguments, and exits as that run does.
func Enter() {
	if os.Getenv(marker) == "" || os.Getpid() != 1 {
		code, err := rerun()
		if err != nil {
			fmt.Fprintln(os.Stderr, "entering the sandbox:", err)
		}
		os.Exit(code)
	}
	if err := isolate(); err != nil {
		fmt.Fprintln(os.Stderr, "setting up the sandbox:", err)
		os.Exit(1)
	}
	entered = true
}

func rerun() (int, error) {
	if os.Geteuid() != 0 {
		return 1, errors.New("these tests make namespaces, which needs root: run them with sudo")
	}
	self, err := os.Executable()
	if err != nil {
		return 1, err
	}
	// The kernel sends Pdeathsig when the starting thread ends.
	runtime.LockOSThread()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		// With this flag Go also makes every mount private.
		Unshareflags: unix.CLONE_NEWNS,
		Pdeathsig:    unix.SIGKILL,
	}
	if err := cmd.Run(); err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
			return exit.ExitCode(), nil
		}
		return 1, err
	}
	return 0, nil
}

func isolate() error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bringing up loopback: %w", err)
	}
	for _, m := range []struct {
		source, target, kind string
		flags                uintptr
	}{
		{"proc", "/proc", "proc", 0},
		{"tmpfs", "/run", "tmpfs", 0},
		{"/proc/sys", "/proc/sys", "", unix.MS_BIND},
		{"/proc/sys/net", "/proc/sys/net", "", unix.MS_BIND},
	} {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	for target, flags := range map[string]uint{"/proc/sys": 0, "/sys": unix.AT_RECURSIVE} {
		if err := unix.MountSetattr(unix.AT_FDCWD, target, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("making %s read-only: %w", target, err)
		}
	}
	return nil
}

// raiseLoopback also refuses a network that has a way out, as when the marker
// is set by hand in a container.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the network is not a new one: %s is up; unset %s", i.Name, marker)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
