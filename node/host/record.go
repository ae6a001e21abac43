package host

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

const (
	// StateDir is where the agent keeps its records on a node.
	StateDir = "/var/lib/hubward"

	// BackupDir holds a second copy of each record. Records can hold passwords,
	// so the copy stays on the node. It is not under /etc, which is read-only on
	// some nodes and under version control on others.
	BackupDir = "/var/backups/hubward"
)

// Record is a JSON file under StateDir, with a copy under BackupDir, in which a
// task notes what it must be able to undo. Records outlive upgrades, so T may
// gain fields but not lose or change any. If T has a method Valid() bool, a file
// for which that is false counts as damaged.
type Record[T any] struct {
	root    Root
	name    string
	cleaned bool
}

// NewRecord returns the record with that file name. It touches nothing.
func NewRecord[T any](root Root, name string) *Record[T] {
	return &Record[T]{root: root, name: name}
}

// Load returns the record, from its backup if the first copy is missing or
// damaged. If neither copy is valid, found is false. Only a copy that cannot be read is an error.
func (r *Record[T]) Load() (value T, found bool, err error) {
	var unreadable error
	for _, dir := range []string{StateDir, BackupDir} {
		name := path.Join(dir, r.name)
		data, err := r.root.ReadFile(name)
		var candidate T
		switch {
		case IsAbsent(err):
		case err != nil:
			unreadable = cmp.Or(unreadable, fmt.Errorf("reading the agent's record %s: %w", name, WithoutPath(err)))
		case json.Unmarshal(data, &candidate) == nil && valid(candidate):
			return candidate, true, nil
		}
	}
	return value, false, unreadable
}

// Exists reports whether the node has a copy of the record, even a damaged one.
func (r *Record[T]) Exists() bool {
	return r.root.Exists(path.Join(StateDir, r.name)) || r.root.Exists(path.Join(BackupDir, r.name))
}

// Save makes both copies hold value, durably. It compares with the files and
// writes only one that differs, so calling it after every sync both saves a
// change and repairs a lost copy. An empty value removes the record.
func (r *Record[T]) Save(value T) error {
	data, err := encode(value)
	if err != nil {
		return fmt.Errorf("encoding the agent's record %s: %w", r.name, err)
	}
	dirs := []string{StateDir, BackupDir}
	if data == nil {
		// A backup that outlived the first copy would be taken for a lost record.
		dirs = []string{BackupDir, StateDir}
	}
	for _, dir := range dirs {
		name := path.Join(dir, r.name)
		if err := r.store(name, data); err != nil {
			// A read-only root may prevent the backup. That is an error only if a stale backup exists.
			if _, copyErr := r.root.ReadFile(name); dir == BackupDir && IsAbsent(copyErr) {
				continue
			}
			return fmt.Errorf("writing the agent's record %s: %w; make %s a writable folder with free space", name, WithoutPath(err), path.Dir(name))
		}
	}
	r.cleaned = true
	return nil
}

// Paths returns both copies as the agent opens them, for a file watch.
func (r *Record[T]) Paths() (paths []string) {
	for _, dir := range []string{StateDir, BackupDir} {
		if resolved, err := r.root.Path(path.Join(dir, r.name)); err == nil {
			paths = append(paths, resolved)
		}
	}
	return paths
}

func (r *Record[T]) store(name string, data []byte) error {
	resolved, err := r.root.Path(name)
	if err == nil && !r.cleaned {
		err = RemoveTemporaries(resolved)
	}
	if err != nil {
		return err
	}
	stored, err := os.ReadFile(resolved)
	switch {
	case data == nil && IsAbsent(err), data != nil && bytes.Equal(stored, data):
		return nil
	case data != nil:
		return r.root.WriteFile(name, data, 0o600)
	}
	if err := os.Remove(resolved); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(resolved))
}

// encode returns nil for an empty value.
func encode[T any](value T) ([]byte, error) {
	var zero T
	data, err := json.MarshalIndent(value, "", "  ")
	if empty, _ := json.MarshalIndent(zero, "", "  "); bytes.Equal(data, empty) || string(data) == "{}" {
		return nil, err
	}
	return data, err
}

// valid is false for an empty value too, since Save never writes one.
func valid[T any](value T) bool {
	if checked, ok := any(&value).(interface{ Valid() bool }); ok && !checked.Valid() {
		return false
	}
	data, _ := encode(value)
	return data != nil
}

// Digest returns a fingerprint of plain data, such as strings and structs. Records store it.
func Digest[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("%T is not plain data", value))
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// IsAbsent reports whether an error means that a file does not exist.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// WithoutPath removes the paths from a system error. They are the agent's, and may be random.
func WithoutPath(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
