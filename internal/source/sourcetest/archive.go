// Package sourcetest makes archives, and serves them on loopback, for tests.
package sourcetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
)

// Files are the contents of files, by their paths.
type Files map[string]string

// Entry is one entry of a tarball. The header's size is filled in.
type Entry struct {
	tar.Header
	Content []byte
}

// Tarball returns a gzipped tarball of any entries.
func Tarball(entries ...Entry) []byte {
	var archive bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed) // The level is valid.
	files := tar.NewWriter(zipped)
	for _, entry := range entries {
		entry.Size = int64(len(entry.Content))
		must(files.WriteHeader(&entry.Header))
		_, err := files.Write(entry.Content)
		must(err)
	}
	must(files.Close())
	must(zipped.Close())
	return archive.Bytes()
}

// Archive returns a gzipped tarball of plain files.
func Archive(files Files) []byte {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, Entry{tar.Header{Name: name, Mode: 0o644}, []byte(files[name])})
	}
	return Tarball(entries...)
}

// Chart returns a packaged chart. It gets a Chart.yaml unless files has one.
func Chart(name, version string, files Files) []byte {
	all := Files{name + "/Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"}
	for path, content := range files {
		all[name+"/"+path] = content
	}
	return Archive(all)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
