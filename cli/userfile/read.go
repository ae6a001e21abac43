// Package userfile reads and parses the files that users give to the CLI, within
// limits that keep a command's memory and time bounded. The YAML and JSON libraries
// have no such limits, or ones that count nodes and not their size.
package userfile

import (
	"fmt"
	"io"
	"os"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is what a file holds.
type File struct {
	// Name is for messages.
	Name string
	Data []byte
}

// IsFolder reports whether a path that the user has named is a folder, or a link to one.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return path != Stdin && err == nil && info.IsDir()
}

// Reader reads the files of one command, which share a limit on their size.
type Reader struct {
	// Stdin is the command's standard input.
	Stdin io.Reader

	bytes int
}

// Read reads a path that the user has named, which may be Stdin or a pipe.
func (r *Reader) Read(path string) (File, error) {
	if path == Stdin {
		return r.readAll("standard input", r.Stdin)
	}
	return r.open(path)
}

// ReadRegular reads a file that was found in a folder. It refuses a pipe or a
// device, and a link to one, since reading those may never end.
func (r *Reader) ReadRegular(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is not a regular file; move it out of the folder", path)
	}
	return r.open(path)
}

func (r *Reader) open(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	return r.readAll(path, file)
}

func (r *Reader) readAll(name string, from io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(from, int64(maxBytes-r.bytes)+1))
	if err != nil {
		return File{}, fmt.Errorf("reading %s: %w", name, err)
	}
	if r.bytes += len(data); r.bytes > maxBytes {
		return File{}, fmt.Errorf("%s: %w", name, errTooLarge)
	}
	return File{Name: name, Data: data}, nil
}
