package bundle

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// kustomizing guards Kustomize's OpenAPI schema, which is global.
var kustomizing sync.Mutex

// kustomizationOf returns the path of a folder's kustomization, or "".
func (t tree) kustomizationOf(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, ok := t[path.Join(folder, name)]; ok {
			return path.Join(folder, name)
		}
	}
	return ""
}

// kustomize builds a folder on a file system that has nothing but the archive.
func (t tree) kustomize(folder string) (objects []*Object, err error) {
	// The check must see the very bytes that Kustomize will.
	plain := tree{}
	files := &checkedFiles{FileSystem: filesys.MakeFsInMemory(), tree: plain}
	for name, data := range t {
		plain[name] = ForKustomize(name, data)
		// It takes only plain names. A folder that has another is missing from the build.
		_ = files.WriteFile("/"+name, plain[name])
	}
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer openapi.ResetOpenAPI()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("building %s: %v", t.kustomizationOf(folder), cause)
		}
	}()
	if err := plain.checkLocal(folder, map[string]int{}); err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(files, path.Join("/", folder))
	if err := cmp.Or(files.refused, err); err != nil {
		return nil, fmt.Errorf("building %s: %w", t.kustomizationOf(folder), err)
	}
	// Kustomize's own YAML would lose some characters.
	for _, resource := range built.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		parsed, err := decode(data)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

// checkedFiles reads files of any name, and refuses one whose aliases expand too far.
type checkedFiles struct {
	filesys.FileSystem

	tree tree

	// refused is kept here, because Kustomize takes a file that it cannot read for a folder.
	refused error
}

// ReadFile implements filesys.FileSystem.
func (f *checkedFiles) ReadFile(name string) ([]byte, error) {
	name = strings.TrimPrefix(path.Clean(filepath.ToSlash(name)), "/")
	data, isFile := f.tree[name]
	if !isFile {
		return nil, &fs.PathError{Op: "reading", Path: name, Err: fs.ErrNotExist}
	}
	if err := checkAliases(data); err != nil {
		f.refused = fmt.Errorf("%s: %w", name, err)
		return nil, f.refused
	}
	return data, nil
}
