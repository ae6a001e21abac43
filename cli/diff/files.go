package diff

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/hubward/hubward/cli/userfile"
)

// manifestFiles are the flags -f and -R of `hubward diff`.
type manifestFiles struct {
	paths     []string
	recursive bool
}

// read returns the files that `kubectl apply` would read, each as a stream of JSON.
func (m manifestFiles) read(stdin io.Reader) ([]userfile.File, error) {
	var (
		reader = userfile.Reader{Stdin: stdin}
		parser userfile.Parser
		files  []userfile.File
	)
	add := func(file userfile.File, err error) error {
		if err != nil {
			return err
		}
		documents, err := parser.ToJSON(file)
		if len(documents) > 0 {
			files = append(files, userfile.File{Name: file.Name, Data: bytes.Join(documents, nil)})
		}
		return err
	}
	for _, path := range m.paths {
		var err error
		if userfile.IsFolder(path) {
			err = m.walk(path, func(found string) error { return add(reader.ReadRegular(found)) })
		} else {
			err = add(reader.Read(path))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, m.errEmpty()
	}
	return files, nil
}

func (m manifestFiles) walk(folder string, visit func(path string) error) error {
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("reading the folder %s: %w", folder, err)
		case entry.IsDir() && name != "." && !m.recursive:
			return fs.SkipDir
		case entry.IsDir() || !slices.Contains(resource.FileExtensions, filepath.Ext(name)):
			return nil
		}
		return visit(filepath.Join(folder, name))
	})
}

func (m manifestFiles) errEmpty() error {
	return fmt.Errorf("there is no manifest in %s", strings.Join(m.paths, ", "))
}
