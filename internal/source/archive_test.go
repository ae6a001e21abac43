package source_test

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

func file(name string, content []byte) sourcetest.Entry {
	return sourcetest.Entry{Header: tar.Header{Name: name}, Content: content}
}

func special(kind byte, name, target string) sourcetest.Entry {
	return sourcetest.Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func TestUnpackCleansPaths(t *testing.T) {
	archive := sourcetest.Tarball(
		sourcetest.Entry{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "git archive writes this"}}},
		special(tar.TypeDir, "./", ""), file("./a.yaml", []byte("a")), file(`windows\b.yaml`, []byte("b")), file("c//d/../e", nil),
	)
	NewWithT(t).Expect(source.Unpack(archive)).To(Equal(map[string][]byte{"a.yaml": []byte("a"), "windows/b.yaml": []byte("b"), "c/e": {}}))
}

func TestUnsafeArchivesAreRefused(t *testing.T) {
	zeros := make([]byte, 51<<20)
	half := sourcetest.Tarball(file("zeros", zeros))
	many := make([]sourcetest.Entry, 20_001)
	for i := range many {
		many[i] = file(fmt.Sprint(i), nil)
	}
	nested := sourcetest.Tarball(file("a", nil))
	for range 9 {
		nested = sourcetest.Tarball(file("a/charts/a.tgz", nested))
	}
	whole := sourcetest.Tarball(file("a", zeros[:1<<20]))

	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"a path upwards":            {sourcetest.Tarball(file("../a", nil)), "leads out of it"},
		"one that turns upwards":    {sourcetest.Tarball(file("a/../../b", nil)), "leads out of it"},
		"one with backslashes":      {sourcetest.Tarball(file(`..\a`, nil)), "leads out of it"},
		"an absolute path":          {sourcetest.Tarball(file("/a", nil)), "leads out of it"},
		"a symbolic link":           {sourcetest.Tarball(special(tar.TypeSymlink, "a", "b")), "is a link"},
		"a hard link":               {sourcetest.Tarball(file("b", nil), special(tar.TypeLink, "a", "b")), "is a link"},
		"a pipe":                    {sourcetest.Tarball(special(tar.TypeFifo, "a", "")), "special file"},
		"a bomb":                    {sourcetest.Tarball(file("a", zeros), file("b", zeros)), "unpacks to more than 100 MiB"},
		"a bomb across subcharts":   {sourcetest.Tarball(file("a/charts/b.tgz", half), file("a/charts/c.tgz", half)), "unpacks to more than 100 MiB"},
		"a bomb below a subchart":   {sourcetest.Tarball(file("a/charts/b/charts/c.tgz", half), file("a/charts/d.tgz", half)), "unpacks to more than 100 MiB"},
		"a link in a subchart":      {sourcetest.Tarball(file("a/charts/b.tgz", sourcetest.Tarball(special(tar.TypeSymlink, "a", "b")))), "is a link"},
		"too many files":            {sourcetest.Tarball(many...), "20000 files"},
		"subcharts without an end":  {nested, "more than 8 deep"},
		"a file that is a folder":   {sourcetest.Tarball(file("a", nil), file("a/b", nil)), `"a" is both a file and a folder`},
		"a folder that is a file":   {sourcetest.Tarball(file("a/b", nil), file("a", nil)), `"a" is both a file and a folder`},
		"a path without an end":     {sourcetest.Tarball(file(strings.Repeat("a/", 2048)+"a", nil)), "longer than 4096 bytes"},
		"a page in its place":       {[]byte("<html>Sign in</html>"), "not a gzipped tarball"},
		"nothing":                   {nil, "not a gzipped tarball"},
		"a download that broke off": {whole[:len(whole)/2], "not a gzipped tarball"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(source.Check(c.archive)).To(MatchError(ContainSubstring(c.want)))
			g.Expect(source.Unpack(c.archive)).Error().To(MatchError(ContainSubstring(c.want)))
		})
	}
}

func TestAnArchiveIsNotCutShortWhereItsHeadersReachTheLimit(t *testing.T) {
	const limit = 4 << 10
	var entries []sourcetest.Entry
	for range 2 * limit / blockBytes {
		entries = append(entries, special(tar.TypeDir, "a/", ""))
	}
	archive := sourcetest.Tarball(append(entries, file("a/last", nil))...)
	NewWithT(t).Expect(source.UnpackWithin(archive, limit, 100)).Error().To(MatchError(ContainSubstring("unpacks to more than")))
}
