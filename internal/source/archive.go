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

	// maxDepth bounds charts within charts.
	maxDepth = 8
)

// ErrTooLarge is the error for an archive above MaxBytes.
var ErrTooLarge = fmt.Errorf("the archive is larger than %d MiB; split it", MaxBytes>>20)

var errUnpacksTooLarge = fmt.Errorf("the archive unpacks to more than %d MiB, or %d files; split it", maxUnpackedBytes>>20, maxFiles)

// Check returns an error if an archive is not safe to unpack. That includes the packed
// subcharts of a chart, which Helm would unpack too. It keeps no file in memory.
func Check(archive []byte) error {
	return new(unpacker).check(bytes.NewReader(archive), 0)
}

// Unpack returns the files of a gzipped tarball, by their clean paths.
func Unpack(archive []byte) (map[string][]byte, error) {
	if err := Check(archive); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	return files, new(unpacker).walk(bytes.NewReader(archive), func(name string, content io.Reader) (err error) {
		files[name], err = io.ReadAll(content)
		return err
	})
}

// unpacker counts what an archive, and those within it, unpack to.
type unpacker struct {
	bytes int64
	files int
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
	// The limit covers what headers take, which no size in a header counts.
	entries := tar.NewReader(io.LimitReader(unzipped, 2*maxUnpackedBytes))
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("it is not a gzipped tarball: %w", err)
		}
		u.files, u.bytes = u.files+1, u.bytes+min(header.Size, maxUnpackedBytes+1)
		name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
		switch {
		case u.bytes > maxUnpackedBytes || u.files > maxFiles:
			return errUnpacksTooLarge
		case header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeXGlobalHeader:
		case !fs.ValidPath(name):
			return fmt.Errorf("the archive has the path %q, which leads out of it", header.Name)
		case header.Typeflag != tar.TypeReg:
			return fmt.Errorf("the archive's %q is a link or a special file; pack plain files", header.Name)
		default:
			if err := visit(name, entries); err != nil {
				return err
			}
		}
	}
}
