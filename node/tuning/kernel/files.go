// Package kernel keeps files under a node's /proc/sys and /sys at given values,
// and puts back what they held once they are no longer wanted.
package kernel

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/host"
)

// Files are a kernel's settings, by their paths on the node.
type Files interface {
	// Read returns a setting in the form that Write takes.
	Read(file string) (string, error)

	// Write changes a setting. It creates no file.
	Write(file, value string) error

	// Identity is the same for files that are known to be one value.
	Identity(file string) string
}

// maxValue is far more than the one page that a kernel returns.
const maxValue = 64 << 10

// chosen finds the active item of a list such as "always [madvise] never".
var chosen = regexp.MustCompile(`\[([^\]]+)\]`)

// Node is the Files under a node's root. No path or link leads out of proc/sys
// or sys.
type Node struct {
	root          host.Root
	sysctl, sysfs tree
	identities    map[string]string
}

// tree is an open folder, or why it could not be opened.
type tree struct {
	root *os.Root
	err  error
}

// Open returns the settings under a root, to be closed after use. A missing
// folder shows as missing files.
func Open(root host.Root) *Node {
	open := func(dir string) (t tree) {
		if dir, t.err = root.Path(dir); t.err == nil {
			t.root, t.err = os.OpenRoot(dir)
		}
		return t
	}
	return &Node{root: root, sysctl: open(tuned.SysctlDir), sysfs: open(tuned.SysfsDir), identities: map[string]string{}}
}

// Close releases the node's folders.
func (n *Node) Close() {
	for _, t := range []tree{n.sysctl, n.sysfs} {
		if t.err == nil {
			_ = t.root.Close() // nothing is written through it
		}
	}
}

// Glob returns the files that match a pattern.
func (n *Node) Glob(pattern string) (files []string) {
	for dir, t := range map[string]tree{tuned.SysctlDir: n.sysctl, tuned.SysfsDir: n.sysfs} {
		if name, found := strings.CutPrefix(pattern, dir); found && t.err == nil {
			matches, _ := fs.Glob(t.root.FS(), name) // a bad pattern matches nothing
			for _, match := range matches {
				files = append(files, dir+match)
			}
		}
	}
	return files
}

// Read implements Files.
func (n *Node) Read(file string) (string, error) {
	f, err := n.open(file, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxValue))
	if err := errors.Join(host.WithoutPath(err), f.Close()); err != nil {
		return "", err
	}
	value := strings.TrimSpace(string(data))
	if strings.Contains(value, "\n") {
		return "", errors.New("its value has several lines, and could not be put back")
	}
	if active := chosen.FindStringSubmatch(value); active != nil && strings.HasPrefix(file, tuned.SysfsDir) {
		return active[1], nil
	}
	return value, nil
}

// Write implements Files.
func (n *Node) Write(file, value string) error {
	f, err := n.open(file, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	// Without the newline, an empty value would be no write at all.
	_, err = f.WriteString(value + "\n")
	return errors.Join(host.WithoutPath(err), f.Close())
}

// IsPublic reports whether every user of the node may read a setting. The kernel
// hides those that are keys, such as net.ipv4.tcp_fastopen_key.
func (n *Node) IsPublic(file string) bool {
	f, err := n.open(file, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	return err == nil && info.Mode()&0o004 != 0
}

func (n *Node) open(file string, flag int) (*os.File, error) {
	t := n.sysctl
	name, found := strings.CutPrefix(file, tuned.SysctlDir)
	if !found {
		t = n.sysfs
		if name, found = strings.CutPrefix(file, tuned.SysfsDir); !found {
			return nil, fmt.Errorf("it lies outside %s and %s", tuned.SysctlDir, tuned.SysfsDir)
		}
	}
	if t.err != nil {
		return nil, host.WithoutPath(t.err)
	}
	f, err := t.root.OpenFile(name, flag, 0)
	return f, host.WithoutPath(err)
}
