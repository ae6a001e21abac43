package bundle

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/source"
)

// tree is the files of an archive, by their clean paths.
type tree map[string][]byte

// fromArchive returns the objects in one folder of an archive.
func fromArchive(archive []byte, folder string) ([]*Object, error) {
	files, err := source.Unpack(archive)
	if err != nil {
		return nil, err
	}
	return FromFiles(files, folder)
}

// FromFiles returns the objects in one folder of a set of files, which are keyed by their clean,
// relative paths. A folder that has a kustomization is built. Any other gives the objects of its
// YAML and JSON files and of its subfolders, except those whose name begins with a dot.
func FromFiles(files map[string][]byte, folder string) (objects []*Object, _ error) {
	t, folder := tree(files), path.Clean(strings.TrimLeft(folder, "/"))
	if t.kustomizationOf(folder) != "" {
		return t.kustomize(folder)
	}
	children := t.children(folder)
	if len(children) == 0 {
		return nil, fmt.Errorf("the archive has no folder %s; correct path", folder)
	}
	for _, name := range children {
		var (
			found []*Object
			err   error
		)
		switch data, isFile := t[name]; {
		case strings.HasPrefix(path.Base(name), "."):
		case !isFile:
			found, err = FromFiles(files, name)
		case isManifest(name):
			if found, err = Parse(data); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// children returns the paths of the files and folders that lie directly in a folder.
func (t tree) children(folder string) []string {
	prefix, found := strings.TrimPrefix(folder+"/", "./"), map[string]bool{}
	for name := range t {
		if rest, within := strings.CutPrefix(name, prefix); within {
			child, _, _ := strings.Cut(rest, "/")
			found[prefix+child] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}
