package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// The limits of an archive.
const (
	MaxBytes         = 32 << 20
	maxUnpackedBytes = 100 << 20
	maxFiles         = 20_000

	// maxPathBytes is Linux's limit for a path.
	maxPathBytes = 4096

	// maxDepth bounds charts within charts.
	maxDepth = 8
)

// ErrTooLarge is the error for an archive above MaxBytes.
var ErrTooLarge = fmt.Errorf("the archive is larger than %d MiB; split it", MaxBytes>>20)

var errUnpacksTooLarge = fmt.Errorf("the archive unpacks to more than %d MiB, or %d files and folders; split it", maxUnpackedBytes>>20, maxFiles)

// Check returns an error if an archive is not safe to unpack. That includes the packed
// subcharts of a chart, which Helm would unpack too. It keeps no file in memory.
func Check(archive []byte) error {
	return newUnpacker(maxUnpackedBytes, maxFiles).check(bytes.NewReader(archive), 0)
}

// Unpack returns the files of a gzipped tarball, by their clean paths.
func Unpack(archive []byte) (map[string][]byte, error) {
	return unpack(archive, maxUnpackedBytes, maxFiles)
}

func unpack(archive []byte, byteLimit int64, fileLimit int) (map[string][]byte, error) {
	if err := newUnpacker(byteLimit, fileLimit).check(bytes.NewReader(archive), 0); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	return files, newUnpacker(byteLimit, fileLimit).walk(bytes.NewReader(archive), func(name string, content io.Reader) (err error) {
		files[name], err = io.ReadAll(content)
		return err
	})
}

// unpacker has what an archive, and those within it, may still unpack to.
type unpacker struct {
	bytesLeft int64
	filesLeft int

	// readsLeft also covers what headers take, which no size in a header counts.
	readsLeft int64
}

func newUnpacker(byteLimit int64, fileLimit int) *unpacker {
	return &unpacker{bytesLeft: byteLimit, filesLeft: fileLimit, readsLeft: 2 * byteLimit}
}

func (u *unpacker) check(archive io.Reader, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("the chart has subcharts more than %d deep", maxDepth)
	}
	return u.walk(archive, func(name string, content io.Reader) error {
		if path.Ext(name) == ".tgz" && path.Base(path.Dir(name)) == "charts" {
			return u.check(content, depth+1)
		}
		return nil
	})
}

func (u *unpacker) walk(archive io.Reader, visit func(name string, content io.Reader) error) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("it is not a gzipped tarball: %w", err)
	}
	entries, isFolder := tar.NewReader(limitedReader{unzipped, &u.readsLeft}), map[string]bool{".": true}
	for {
		header, err := entries.Next()
		switch {
		case u.readsLeft < 0:
			return errUnpacksTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is not a gzipped tarball: %w", err)
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
			continue // They have no content, whatever their size says.
		}
		name, err := u.admit(header, isFolder)
		if err == nil {
			err = visit(name, entries)
		}
		if err != nil {
			return err
		}
	}
}

// admit counts a file and the folders that it is the first in, and returns its clean path. isFolder has
// the archive's paths so far.
func (u *unpacker) admit(header *tar.Header, isFolder map[string]bool) (string, error) {
	name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
	switch {
	case len(name) > maxPathBytes:
		return "", fmt.Errorf("the archive's path %.80q is longer than %d bytes; shorten it", name, maxPathBytes)
	case !fs.ValidPath(name):
		return "", fmt.Errorf("the archive has the path %q, which leads out of it", header.Name)
	case header.Typeflag != tar.TypeReg:
		return "", fmt.Errorf("the archive's %q is a link or a special file; pack plain files", header.Name)
	}
	for dir := path.Dir(name); !isFolder[dir]; dir = path.Dir(dir) {
		if _, isFile := isFolder[dir]; isFile {
			return "", errFileAndFolder(dir)
		}
		isFolder[dir] = true
		u.filesLeft--
	}
	if isFolder[name] {
		return "", errFileAndFolder(name)
	}
	isFolder[name] = false
	if u.filesLeft--; u.filesLeft < 0 || header.Size > u.bytesLeft {
		return "", errUnpacksTooLarge
	}
	u.bytesLeft -= header.Size
	return name, nil
}

func errFileAndFolder(name string) error {
	return fmt.Errorf("the archive's %q is both a file and a folder; pack it again", name)
}

// limitedReader fails beyond its limit. The end that io.LimitReader gives would pass for the archive's own.
type limitedReader struct {
	io.Reader
	left *int64
}

func (r limitedReader) Read(p []byte) (int, error) {
	if *r.left < 0 {
		return 0, errUnpacksTooLarge
	}
	n, err := r.Reader.Read(p)
	*r.left -= int64(n)
	return n, err
}
