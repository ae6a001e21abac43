package hostfiles

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/hubward/hubward/node/host"
)

// file is all that is restored of a file or a symbolic link. A nil *file is
// one that does not exist.
type file struct {
	Data []byte      `json:"data,omitempty"`
	Link string      `json:"link,omitempty"`
	Mode fs.FileMode `json:"mode"`
	UID  int         `json:"uid"`
	GID  int         `json:"gid"`
}

func newFile(data []byte, mode fs.FileMode) *file {
	return &file{Data: data, Mode: mode, UID: os.Geteuid(), GID: os.Getegid()}
}

// with returns the file with other content, or a new file with that content.
func (f *file) with(data []byte) *file {
	if f == nil {
		return newFile(data, 0o644)
	}
	changed := *f
	changed.Data = data
	return &changed
}

func (f *file) data() []byte {
	if f == nil {
		return nil
	}
	return f.Data
}

func (f *file) equal(other *file) bool {
	if f == nil || other == nil {
		return f == other
	}
	return bytes.Equal(f.Data, other.Data) && f.Link == other.Link && f.Mode == other.Mode && f.UID == other.UID
}

func readFile(name string) (*file, error) {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	f := &file{Mode: info.Mode() &^ fs.ModeType, UID: int(owner.Uid), GID: int(owner.Gid)}
	switch {
	case info.Mode().IsRegular():
		f.Data, err = os.ReadFile(name)
	case info.Mode().Type() == fs.ModeSymlink:
		f.Link, err = os.Readlink(name)
	default:
		err = errors.New("something other than a file is in its place; move that away")
	}
	return f, err
}

// writeFile makes name be f, atomically.
func writeFile(name string, f *file) error {
	dir := filepath.Dir(name)
	var err error
	if f == nil {
		err = os.Remove(name)
	} else if err = os.MkdirAll(dir, 0o755); err == nil {
		err = replace(name, f)
	}
	if err != nil {
		return err
	}
	return host.SyncDir(dir)
}

func replace(name string, f *file) error {
	if f.Link != "" {
		if err := renameio.Symlink(f.Link, name); err != nil {
			return err
		}
		return os.Lchown(name, f.UID, f.GID)
	}
	pending, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := pending.Write(f.Data); err != nil {
		return err
	}
	if err := errors.Join(pending.Chown(f.UID, f.GID), pending.Chmod(f.Mode)); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
