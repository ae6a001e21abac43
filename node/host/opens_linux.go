package host

import (
	"context"
	"encoding/binary"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Opens runs cause, and reports whether the process then opens one of the named files or folders in time.
// It assumes so if there is nothing to watch, or the kernel lacks fanotify.
func (p Process) Opens(ctx context.Context, timeout time.Duration, names []string, cause func() error) (bool, error) {
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		return true, cause()
	}
	events := os.NewFile(uintptr(fd), "fanotify")
	defer events.Close()
	watching := false
	for _, name := range names {
		if resolved, err := p.root.Path(name); err == nil {
			watching = unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN|unix.FAN_ONDIR, unix.AT_FDCWD, resolved) == nil || watching
		}
	}
	if err := cause(); err != nil || !watching {
		return true, err
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = events.SetReadDeadline(time.Now()) })
	var event unix.FanotifyEventMetadata
	// Events are of one size in this mode, so each read takes exactly one.
	for binary.Read(events, binary.NativeEndian, &event) == nil {
		_ = unix.Close(int(event.Fd))
		if int(event.Pid) == p.pid {
			return true, nil
		}
	}
	return false, nil
}
