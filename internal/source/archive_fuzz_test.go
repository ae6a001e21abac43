package source_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

// FuzzArchive holds that an archive which is accepted unpacks whole, within the limits, and to a tree of
// plain files below its root. So does what Helm reads from it. The limits are small, to be within reach.
func FuzzArchive(f *testing.F) {
	const maxBytes, maxFiles = 8 << 10, 12
	subchart := sourcetest.Chart("b", "1.0.0", sourcetest.Files{"zeros": strings.Repeat("0", maxBytes/3)})
	for _, seed := range [][]sourcetest.Entry{
		{special(tar.TypeDir, "./", ""), file("./a.yaml", []byte("a")), file(`windows\b.yaml`, []byte("b")), file("c//d/../e", nil)},
		{file("a/Chart.yaml", nil), file("a/charts/b.tgz", subchart), file("a/charts/c/charts/b.tgz", subchart)},
		{file("a/charts/b.tgz", subchart), file("a/charts/c.tgz", subchart), file("a/charts/d.tgz", subchart)},
		{file("a", nil), special(tar.TypeSymlink, "b", "a"), file("../c", nil)},
		{file(strings.Repeat("long", 50)+"/é", []byte("a")), file("a", []byte("first")), file("a", []byte("second"))},
		{file("a", nil), file("a/b.yaml", []byte("b"))},
		{file("a/..", []byte("a"))},
		{file(strings.Repeat("a/", maxFiles)+"a", nil)},
	} {
		f.Add(unzip(sourcetest.Tarball(seed...)))
	}
	f.Add(unzip(sourcetest.Tarball(append(slices.Repeat([]sourcetest.Entry{special(tar.TypeDir, "a/", "")}, 2*maxBytes/blockBytes), file("last", nil))...)))
	f.Add(negativeFolder(file("a", make([]byte, maxBytes+1))))

	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // The level is valid.
	f.Fuzz(func(t *testing.T, tarball []byte) {
		g := NewWithT(t)
		tarball = withChecksums(tarball)
		packed.Reset()
		zipped.Reset(&packed)
		_, err := zipped.Write(tarball)
		g.Expect(errors.Join(err, zipped.Close())).To(Succeed())

		files, err := source.UnpackWithin(packed.Bytes(), maxBytes, maxFiles)
		if err != nil {
			return
		}
		size, folders := 0, map[string]bool{}
		for name, content := range files {
			size += len(content)
			g.Expect(fs.ValidPath(name) && name != "." && !strings.Contains(name, `\`)).To(BeTrue(), "it has the path %q", name)
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				g.Expect(files).NotTo(HaveKey(dir), "it is the folder of %q too", name)
				folders[dir] = true
			}
		}
		g.Expect(size).To(BeNumerically("<=", maxBytes))
		g.Expect(len(files) + len(folders)).To(BeNumerically("<=", maxFiles))
		g.Expect(sizeInHelm(packed.Bytes())).To(BeNumerically("<=", maxBytes))

		want := map[string][]byte{}
		for entries := tar.NewReader(bytes.NewReader(tarball)); ; {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(header.Typeflag).To(BeElementOf(byte(tar.TypeReg), byte(tar.TypeDir), byte(tar.TypeXGlobalHeader)))
			if header.Typeflag == tar.TypeReg {
				want[path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))], err = io.ReadAll(entries)
				g.Expect(err).NotTo(HaveOccurred())
			}
		}
		g.Expect(files).To(Equal(want))
	})
}

// sizeInHelm returns how many bytes Helm unpacks from a chart and its subcharts.
func sizeInHelm(chart []byte) (size int) {
	files, _ := archive.LoadArchiveFiles(bytes.NewReader(chart)) // It keeps nothing of what it refuses.
	for _, f := range files {
		if size += len(f.Data); path.Ext(f.Name) == ".tgz" && path.Base(path.Dir(f.Name)) == "charts" {
			size += sizeInHelm(f.Data)
		}
	}
	return size
}

// The layout of a tar header.
const (
	blockBytes = 512
	sizeAt     = 124
	checksumAt = 148
	magicAt    = 257
)

// withChecksums mends the checksum of each header, without which no change to one would be read.
func withChecksums(tarball []byte) []byte {
	tarball = bytes.Clone(tarball)
	for rest := tarball; len(rest) >= blockBytes; rest = rest[blockBytes:] {
		if bytes.HasPrefix(rest[magicAt:], []byte("ustar")) {
			copy(rest[checksumAt:], "        ")
			sum := 0
			for _, b := range rest[:blockBytes] {
				sum += int(b)
			}
			copy(rest[checksumAt:], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return tarball
}

// negativeFolder returns a plain tarball in which the entries follow a folder whose size is far below zero.
func negativeFolder(entries ...sourcetest.Entry) []byte {
	tarball := unzip(sourcetest.Tarball(append([]sourcetest.Entry{special(tar.TypeDir, "folder/", "")}, entries...)...))
	copy(tarball[sizeAt:], "\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00")
	return withChecksums(tarball)
}

func unzip(packed []byte) []byte {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		panic(err)
	}
	tarball, _ := io.ReadAll(unzipped) // It was packed a moment ago.
	return tarball
}
