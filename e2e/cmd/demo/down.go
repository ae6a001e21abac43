package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/e2e/tour"
)

// lockFile is locked by the process that holds the lab. The kernel says which
// one that is, so there is no pid file to go stale and name a stranger.
var lockFile = filepath.Join(tour.Dir, "lock")

func down(ctx context.Context) error {
	stopped, err := stop(ctx)
	if stopped {
		fmt.Printf("The demo has stopped. Its logs stay in %s/.\n", logDir)
	} else if err == nil {
		fmt.Println("No demo is running.")
	}
	return err
}

// claim marks this process as the demo, until the file is closed.
func claim() (*os.File, error) {
	file, err := os.Create(lockFile)
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		file.Close()
		return nil, fmt.Errorf("another demo is running here: %w", err)
	}
	return file, nil
}

// stop ends the demo, and tells whether one was running.
func stop(ctx context.Context) (bool, error) {
	pid, err := holder()
	if pid == 0 {
		return false, err
	}
	// Its processes die with it, however it ends.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := syscall.Kill(pid, signal); err != nil {
			return false, fmt.Errorf("stopping the demo's process %d: %w", pid, err)
		}
		err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 15*time.Second, true, func(context.Context) (bool, error) {
			now, err := holder()
			return now != pid, err
		})
		if err == nil {
			return true, nil
		}
	}
	return false, fmt.Errorf("waiting for the demo's process %d to end: %w", pid, err)
}

// holder returns the demo's process, or zero.
func holder() (int, error) {
	file, err := os.Open(lockFile)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	}
	if lock.Pid <= 0 {
		return 0, errors.New("the demo runs in another container or on another machine: stop it there")
	}
	return int(lock.Pid), nil
}
