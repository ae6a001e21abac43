// Package host accesses a node's files and processes from inside the agent's container. It takes paths as
// the node sees them, and never resolves one outside the node's root.
package host

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/renameio/v2"
)

// Root is the folder at which a node's file system is mounted.
type Root string

// Path returns where the agent finds the node's file name. Symbolic links
// resolve as they would on the node, absolute ones included.
func (r Root) Path(name string) (string, error) {
	return securejoin.SecureJoin(string(r), name)
}

// ReadFile reads the node's file name.
func (r Root) ReadFile(name string) ([]byte, error) {
	resolved, err := r.Path(name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(resolved)
}

// WriteFile replaces the node's file name atomically, making its folders.
func (r Root) WriteFile(name string, data []byte, mode fs.FileMode) error {
	resolved, err := r.Path(name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(resolved)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(resolved, data, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode)); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes the renames and removals in a folder, named as the agent opens
// it, survive a loss of power.
func SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Stat describes the node's file name, following symbolic links.
func (r Root) Stat(name string) (fs.FileInfo, error) {
	resolved, err := r.Path(name)
	if err != nil {
		return nil, err
	}
	return os.Stat(resolved)
}

// Exists reports whether the node has a file or folder of that name.
func (r Root) Exists(name string) bool {
	_, err := r.Stat(name)
	return err == nil
}

// Glob returns the node's files that match an absolute pattern, in order and
// as the node spells them. Like filepath.Glob, it skips what it cannot read.
func (r Root) Glob(pattern string) []string {
	dir, last := path.Split(path.Clean(pattern))
	dirs := []string{dir}
	if strings.ContainsAny(dir, "*?[") {
		dirs = r.Glob(dir)
	}
	var names []string
	for _, dir := range dirs {
		for _, name := range r.List(dir) {
			if ok, _ := path.Match(last, path.Base(name)); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// DropIns returns the *.conf files of some folders in the order in which systemd reads them:
// by base name, with a file hiding those of the same name in later folders.
func (r Root) DropIns(dirs []string) (names []string) {
	for _, dir := range dirs {
		names = append(names, r.Glob(path.Join(dir, "*.conf"))...)
	}
	slices.SortStableFunc(names, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
	return slices.CompactFunc(names, func(a, b string) bool { return path.Base(a) == path.Base(b) })
}

// List returns what the node's folder dir holds, in order and as the node
// spells it. A folder that cannot be read holds nothing.
func (r Root) List(dir string) []string {
	resolved, err := r.Path(dir)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(resolved)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = path.Join(dir, entry.Name())
	}
	return names
}
