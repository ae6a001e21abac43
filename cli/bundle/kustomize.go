package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/bundle"
)

// build builds a Kustomization as kubectl kustomize does. It is the user's own, so unlike one
// in an artifact, its bases may lie anywhere.
func (c *creation) build(folder string) ([]*bundle.Object, error) {
	if !userfile.IsFolder(folder) {
		return nil, fmt.Errorf("%s is not a folder; pass -k the one that has the kustomization.yaml", folder)
	}
	files := &limitedFiles{FileSystem: filesys.MakeFsOnDisk(), reader: &c.reader, parser: &c.parser}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, folder)
	if err := cmp.Or(files.exceeded, err); err != nil {
		return nil, fmt.Errorf("building %s: %w", folder, err)
	}
	data, err := built.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", folder, err)
	}
	return bundle.Parse(data)
}

// limitedFiles holds Kustomize, which has no limits, to those for users' files.
type limitedFiles struct {
	filesys.FileSystem

	reader *userfile.Reader
	parser *userfile.Parser

	// exceeded is kept here, because Kustomize takes a file that it cannot read for a folder.
	exceeded error
}

// ReadFile implements filesys.FileSystem.
func (f *limitedFiles) ReadFile(path string) ([]byte, error) {
	file, err := f.reader.ReadRegular(path)
	limitErr := err
	if err == nil && slices.Contains(resource.FileExtensions, filepath.Ext(path)) {
		// Any other fault is for Kustomize to find, since a generator takes files as they are.
		_, limitErr = f.parser.ToJSON(file)
	}
	if _, isLimit := errors.AsType[userfile.LimitError](limitErr); isLimit {
		f.exceeded = cmp.Or(f.exceeded, limitErr)
		return nil, limitErr
	}
	return bundle.ForKustomize(path, file.Data), err
}
